package io.sparknccl.internal.ml.algorithms;

import io.sparknccl.internal.ml.data.Loss;
import io.sparknccl.internal.ml.data.Samples;
import io.sparknccl.internal.ml.optim.Bounds;
import io.sparknccl.internal.ml.optim.Optimizer;
import io.sparknccl.internal.rendezvous.Messages;
import java.util.Arrays;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Logistic regression with MLlib's objective and starting point.
 *
 * @param bounds on the coefficients, laid out as in {@link Samples}, with intercepts only if the
 *     model has any
 * @param initial coefficients to start from, laid out as the bounds are
 */
@SuppressWarnings("ArrayRecordComponent") // Trainers are never compared.
public record LogisticTrainer(
    int classes,
    boolean multinomial,
    boolean intercept,
    Penalty penalty,
    Optimizer optimizer,
    @Nullable Bounds bounds,
    double @Nullable [] initial)
    implements LinearModelTrainer {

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
    return 8L * classes + LinearModelTrainer.super.heapBytes(features, leads);
  }

  /** The bounds are held as given and as scaled. */
  @Override
  public int vectors() {
    return optimizer.vectors() + (bounds == null ? 0 : 4);
  }

  @Override
  public Problem prepare(Training training) {
    Samples samples = training.samples();
    double[] histogram = training.histogram(classes);
    int[] present = IntStream.range(0, classes).filter(c -> histogram[c] > 0).toArray();
    int largest = present[present.length - 1];
    if (training.comm().rank() == 0 && 2 * present.length < largest) {
      training.warn(
          "the largest label is %d, so the model has %d classes, but only %d of them have rows. Number the classes from 0 without gaps, and look for stray labels."
              .formatted(largest, classes, present.length));
    }
    if (intercept && present.length == 1 && bounds == null) {
      return Problem.withoutPasses(leader -> certainOf(present[0], samples.features()));
    }
    Moments moments = training.moments();
    // Centring moves the intercepts, which a bound on them does not allow.
    boolean centred =
        intercept && (bounds == null || bounds.isFreeFrom(samples.features() * outputs()));
    if (centred) {
      moments.removeFeatureOffsets(training);
    }
    ScaledObjective.Frame frame =
        new ScaledObjective.Frame(
            multinomial ? Loss.SOFTMAX : Loss.LOGISTIC, outputs(), centred, 1);
    return new Problem(
        frame.loss(),
        outputs(),
        leader ->
            minimize(
                leader,
                new ScaledObjective(leader, moments, penalty, frame),
                moments.sampleDeviations(),
                Arrays.copyOf(histogram, multinomial ? largest + 1 : 2)));
  }

  private LinearSolution minimize(
      Leader leader, ScaledObjective objective, double[] deviations, double[] histogram) {
    int features = deviations.length - 1;
    IntToDoubleFunction scale = i -> i / outputs() < features ? deviations[i / outputs()] : 1;
    double[] given = initial == null ? start(histogram, features) : initial;
    double[] start =
        IntStream.range(0, given.length)
            .mapToDouble(i -> given[i] * scale.applyAsDouble(i))
            .toArray();
    if (bounds == null) {
      objective.centre(start, new double[features]);
      Optimizer.Solution solution =
          leader.minimize(
              optimizer, objective, start, penalty.l1(deviations, outputs(), start.length));
      return new LinearSolution(
          identify(objective.coefficients(solution.point())), solution.history());
    }
    Bounds scaled = bounds.times(scale);
    scaled.clamp(start);
    objective.centre(start, new double[features]);
    Optimizer.Solution solution = leader.minimizeWithin(scaled, optimizer, objective, start);
    double[] coefficients = objective.coefficients(solution.point());
    // Scaling back may round a coefficient past its bound.
    for (int i = 0; i < start.length; i++) {
      coefficients[i] =
          scale.applyAsDouble(i) == 0
              ? 0
              : Math.max(bounds.lower()[i], Math.min(bounds.upper()[i], coefficients[i]));
    }
    return new LinearSolution(coefficients, solution.history());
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
      // Under bounds there may be only one class.
      double odds = Math.log(histogram[1] / histogram[0]);
      point[intercepts] =
          Double.isFinite(odds) ? odds : Math.log1p(histogram[1]) - Math.log1p(histogram[0]);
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
