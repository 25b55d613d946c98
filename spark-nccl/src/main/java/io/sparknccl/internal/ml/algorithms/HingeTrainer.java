package io.sparknccl.internal.ml.algorithms;

import io.sparknccl.internal.ml.data.Loss;
import io.sparknccl.internal.ml.optim.Optimizer;

/** A linear support vector machine, with MLlib's objective and optimiser. */
public record HingeTrainer(boolean intercept, Penalty penalty, Optimizer optimizer)
    implements LinearModelTrainer {
  @Override
  public int vectors() {
    return optimizer.vectors();
  }

  @Override
  public Problem prepare(Training training) {
    Moments moments = training.moments();
    if (intercept) {
      moments.removeFeatureOffsets(training);
    }
    return new Problem(
        Loss.HINGE,
        1,
        leader -> {
          ScaledObjective objective =
              new ScaledObjective(
                  leader, moments, penalty, new ScaledObjective.Frame(Loss.HINGE, 1, intercept, 1));
          int length = training.samples().features() + (intercept ? 1 : 0);
          // OWL-QN with no penalty, since its line search copes with the hinge's corner.
          Optimizer.Solution solution =
              leader.minimize(optimizer, objective, new double[length], new double[length]);
          return new LinearSolution(objective.coefficients(solution.point()), solution.history());
        });
  }
}
