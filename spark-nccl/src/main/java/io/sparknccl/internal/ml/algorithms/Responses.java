package io.sparknccl.internal.ml.algorithms;

import io.sparknccl.ReduceOp;
import io.sparknccl.internal.comm.RangeSplitter;
import io.sparknccl.internal.ml.data.Samples;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * A rank's labels and weights as the input gave them, and each row's margin, for the sums of a
 * generalised linear model.
 */
final class Responses implements AutoCloseable {
  private static final int ROWS_BETWEEN_CHECKS = 1 << 16;

  final double[] labels;
  final double[] weights;

  /** Without the offsets. */
  final double[] margins;

  private final Training training;
  private final RangeSplitter splitter;

  /** Work on one row. */
  interface Work {
    void add(int row, double[] sums);
  }

  Responses(Training training) {
    Samples samples = training.samples();
    this.training = training;
    this.labels = IntStream.range(0, samples.rows()).mapToDouble(samples::label).toArray();
    this.weights = IntStream.range(0, samples.rows()).mapToDouble(samples::weight).toArray();
    this.margins = new double[samples.rows()];
    this.splitter = new RangeSplitter(training.rank().threads());
  }

  /** Sets the margins to a model's, whose intercept is last. It may have no other coefficient. */
  void predict(double[] coefficients) {
    int slopes = coefficients.length - 1;
    if (slopes == 0) {
      Arrays.fill(margins, 0);
    } else {
      training.compute(
          () -> training.samples().multiply(Arrays.copyOf(coefficients, slopes), margins));
    }
    Arrays.setAll(margins, row -> margins[row] + coefficients[slopes]);
  }

  double offset(int row) {
    return training.samples().offset(row);
  }

  /**
   * Works on all rows that are not held out, on the rank's threads, and returns the sums of all
   * ranks. Every rank calls it.
   */
  double[] sum(int length, Work work) {
    double[][] sums =
        new double[Math.min(training.rank().threads(), labels.length / ROWS_BETWEEN_CHECKS + 1)][];
    splitter.run(
        labels.length,
        sums.length,
        (range, from, to) -> {
          double[] own = new double[length];
          for (int row = from; row < to; row++) {
            if (row % ROWS_BETWEEN_CHECKS == 0) {
              training.comm().checkHealth();
            }
            if (!training.samples().isHeldOut(row, training.heldOut())) {
              work.add(row, own);
            }
          }
          sums[range] = own;
        });
    double[] total =
        IntStream.range(0, length)
            .mapToDouble(i -> Arrays.stream(sums).mapToDouble(own -> own[i]).reduce(0, Double::sum))
            .toArray();
    return training.comm().allReduce(total, ReduceOp.SUM);
  }

  @Override
  public void close() {
    splitter.close();
  }
}
