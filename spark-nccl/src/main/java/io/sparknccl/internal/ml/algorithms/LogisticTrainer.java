package io.sparknccl.internal.ml.algorithms;

import io.sparknccl.ReduceOp;
import io.sparknccl.internal.ml.data.Loss;
import io.sparknccl.internal.ml.data.Samples;
import io.sparknccl.internal.ml.optim.Optimizer;
import io.sparknccl.internal.rendezvous.Messages;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/** Logistic regression with MLlib's objective and starting point. */
public record LogisticTrainer(
    int classes, boolean multinomial, boolean intercept, Penalty penalty, Optimizer optimizer)
    implements Trainer<LinearSolution> {

  @Override
  public int outputs() {
    return multinomial ? classes : 1;
  }

  @Override
  public String describe(int features) {
    return Messages.count(features, "feature")
        + (classes > 2
            ? " for %d classes, since labels go up to %d".formatted(classes, classes - 1)
            : "");
  }

  @Override
  public long heapBytes(int features, boolean leads) {
    return 8L * classes
        + Math.max(
            Moments.heapBytes(features),
            leads ? ScaledObjective.heapBytes(features, outputs(), optimizer) : 0);
  }

  @Override
  public long resultBytes(int features) {
    return 8L * (features + 1) * outputs();
  }

  @Override
  public LinearSolution read(List<double[]> arrays) {
    return LinearSolution.read(arrays);
  }

  @Override
  public Optional<LinearSolution> train(Training training) {
    Samples samples = training.samples();
    double[] histogram = new double[classes];
    for (int row = 0; row < samples.rows(); row++) {
      histogram[(int) samples.label(row)] += samples.weight(row);
    }
    training.comm().allReduce(histogram, ReduceOp.SUM);
    int[] present = IntStream.range(0, classes).filter(c -> histogram[c] > 0).toArray();
    int largest = present[present.length - 1];
    if (training.comm().rank() == 0 && 2 * present.length < largest) {
      training.warn(
          "the largest label is %d, so the model has %d classes, but only %d of them have rows. Number the classes from 0 without gaps, and look for stray labels."
              .formatted(largest, classes, present.length));
    }
    if (intercept && present.length == 1) {
      return training.onRankZero(() -> certainOf(present[0], samples.features()));
    }
    Moments moments = new Moments(training);
    if (intercept) {
      moments.removeOffsets(training);
    }
    return training.lead(
        multinomial ? Loss.SOFTMAX : Loss.LOGISTIC,
        outputs(),
        ranks -> {
          ScaledObjective objective =
              new ScaledObjective(
                  ranks, moments, penalty, new ScaledObjective.Frame(outputs(), intercept, 1));
          double[] start = start(Arrays.copyOf(histogram, largest + 1), samples.features());
          double[] l1 = penalty.l1(moments.sampleDeviations(), outputs(), start.length);
          Optimizer.Solution solution = training.minimize(optimizer, objective, start, l1);
          return new LinearSolution(
              identify(objective.coefficients(solution.point())), solution.history());
        });
  }

  private LinearSolution certainOf(int label, int features) {
    double[] coefficients = new double[(features + 1) * outputs()];
    coefficients[features * outputs() + (multinomial ? label : 0)] =
        multinomial || label == 1 ? Double.POSITIVE_INFINITY : Double.NEGATIVE_INFINITY;
    return new LinearSolution(coefficients);
  }

  /** No slopes, and intercepts that give the labels' own distribution. */
  private double[] start(double[] histogram, int features) {
    int intercepts = features * outputs();
    double[] point = new double[intercepts + (intercept ? outputs() : 0)];
    if (intercept && multinomial) {
      double mean = Arrays.stream(histogram).map(Math::log1p).average().orElseThrow();
      for (int c = 0; c < histogram.length; c++) {
        point[intercepts + c] = Math.log1p(histogram[c]) - mean;
      }
    } else if (intercept) {
      point[intercepts] = Math.log(histogram[1] / histogram[0]);
    }
    return point;
  }

  /** Adding a number to every class changes no probability, so what no penalty fixes is centred. */
  private double[] identify(double[] coefficients) {
    int from = penalty.strength() == 0 ? 0 : coefficients.length - classes;
    for (int at = from; multinomial && at < coefficients.length; at += classes) {
      double mean = Arrays.stream(coefficients, at, at + classes).sum() / classes;
      for (int i = at; i < at + classes; i++) {
        coefficients[i] -= mean;
      }
    }
    return coefficients;
  }
}
