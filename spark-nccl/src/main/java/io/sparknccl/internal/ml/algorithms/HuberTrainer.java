package io.sparknccl.internal.ml.algorithms;

import io.sparknccl.internal.ml.data.Loss;
import io.sparknccl.internal.ml.optim.Bounds;
import io.sparknccl.internal.ml.optim.Optimizer;
import java.util.Arrays;
import java.util.Optional;

/**
 * Huber's regression, which also finds the scale of the errors, with MLlib's objective and starting
 * point.
 */
public record HuberTrainer(double epsilon, boolean intercept, Penalty penalty, Optimizer optimizer)
    implements LinearModelTrainer {
  @Override
  public long heapBytes(int features, boolean leads) {
    return ScaledObjective.heapBytes(features, 1, 2 * optimizer.vectors(), leads);
  }

  @Override
  public Optional<LinearSolution> train(Training training) {
    Moments moments = new Moments(training);
    Optional<LinearSolution> settled =
        LeastSquares.ofConstantLabel(moments, intercept, penalty.strength() > 0);
    if (settled.isPresent()) {
      return training.onRankZero(settled::get);
    }
    double[] shift =
        intercept ? moments.removeOffsets(training) : new double[moments.means().length];
    return training.lead(
        Loss.HUBER,
        1,
        ranks ->
            minimize(
                training,
                new ScaledObjective(
                    ranks,
                    moments,
                    penalty,
                    new ScaledObjective.Frame(Loss.HUBER, 1, intercept, 1)),
                shift));
  }

  /** A point is the line's, and then the scale. */
  private LinearSolution minimize(Training training, ScaledObjective line, double[] shift) {
    int features = shift.length - 1;
    int scale = features + (intercept ? 1 : 0);
    Optimizer.Objective objective =
        (point, gradient) -> {
          line.setParameters(point[scale], epsilon);
          double value = line.evaluate(Arrays.copyOf(point, scale), gradient);
          gradient[scale] = line.moreMean();
          return value;
        };
    double[] start = new double[scale + 1];
    Arrays.fill(start, 1);
    if (intercept) {
      line.centre(start, shift);
    }
    Bounds bounds = Bounds.none(scale + 1);
    Arrays.fill(bounds.lower(), -Double.MAX_VALUE);
    Arrays.fill(bounds.upper(), Double.MAX_VALUE);
    bounds.lower()[scale] = Double.MIN_VALUE;
    Optimizer.Solution solution = training.minimizeWithin(bounds, optimizer, objective, start);
    double[] coefficients = line.coefficients(Arrays.copyOf(solution.point(), scale));
    coefficients[features] += shift[features];
    return new LinearSolution(
        coefficients, solution.history(), new double[1], solution.point()[scale]);
  }
}
