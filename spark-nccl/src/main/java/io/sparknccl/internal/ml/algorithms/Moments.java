package io.sparknccl.internal.ml.algorithms;

import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.ml.data.Samples;
import java.util.Arrays;

/** The weighted mean and spread of each feature over all ranks. The label counts as the last. */
final class Moments {
  /** A column is constant if all but this part of its spread is the rounding of its mean. */
  private static final double CONSTANT = 1e-6;

  private final double weight;
  private final double squaredWeight;
  private final double[] means;
  private final double[] spreads;

  /**
   * Every rank calls it. A second pass, from the means, keeps a large offset from costing digits.
   */
  Moments(Training training) {
    Samples samples = training.samples();
    Communicator comm = training.comm();
    int width = samples.features() + 1;
    this.means = new double[width];
    this.spreads = new double[width];
    double[] raw = comm.allReduce(training.sum(() -> samples.moments(means)), ReduceOp.SUM);
    this.weight = raw[2 * width - 1];
    Arrays.setAll(means, j -> raw[2 * width + j] / weight);
    double[] sums = comm.allReduce(training.sum(() -> samples.moments(means)), ReduceOp.SUM);
    double rows = sums[width - 1];
    for (int j = 0; j < width; j++) {
      double unstored = sums[j] == rows ? 0 : Math.max(0, weight - sums[width + j]);
      double first = sums[2 * width + j] - unstored * means[j];
      double second = sums[3 * width + j] + unstored * means[j] * means[j];
      if (!Double.isFinite(second)) {
        throw new ArithmeticException(
            "Cannot fit: the squares of %s overflow. Scale the values down."
                .formatted(j == width - 1 ? "the label" : "feature " + j));
      }
      double spread = second - first * (first / weight);
      spreads[j] = spread <= CONSTANT * second ? 0 : spread;
      means[j] += first / weight;
    }
    double squares = 0;
    for (int row = 0; row < samples.rows(); row++) {
      squares += samples.weight(row) * samples.weight(row);
    }
    this.squaredWeight = comm.allReduce(new double[] {squares}, ReduceOp.SUM)[0];
  }

  double weight() {
    return weight;
  }

  double[] means() {
    return means;
  }

  /** The unbiased standard deviations, by which MLlib's iterative solvers scale. */
  double[] sampleDeviations() {
    return deviations(weight - squaredWeight / weight);
  }

  /** The biased ones, by which its normal equations scale. */
  double[] populationDeviations() {
    return deviations(weight);
  }

  private double[] deviations(double divisor) {
    return Arrays.stream(spreads)
        .map(spread -> divisor > 0 ? Math.sqrt(spread / divisor) : 0)
        .toArray();
  }
}
