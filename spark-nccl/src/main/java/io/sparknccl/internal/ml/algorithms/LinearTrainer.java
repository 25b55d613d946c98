package io.sparknccl.internal.ml.algorithms;

import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.ml.data.Loss;
import io.sparknccl.internal.ml.optim.Optimizer;
import io.sparknccl.internal.rendezvous.Messages;
import java.util.List;
import java.util.Optional;

/**
 * Least squares with MLlib's objective.
 *
 * @param normal whether to solve the normal equations
 */
public record LinearTrainer(
    int features, boolean normal, boolean intercept, Penalty penalty, Optimizer optimizer)
    implements Trainer<LinearSolution> {

  @Override
  public int outputs() {
    return normal ? features + 1 : 1;
  }

  @Override
  public String describe(int count) {
    return Messages.count(count, "feature") + (normal ? " with solver = normal" : "");
  }

  @Override
  public long heapBytes(int count, boolean leads) {
    if (normal) {
      // The Gram matrix, and on rank 0 two triangles.
      return 8L * outputs() * outputs() * (leads ? 2 : 1);
    }
    return Math.max(
        Moments.heapBytes(count), leads ? ScaledObjective.heapBytes(count, 1, optimizer) : 0);
  }

  @Override
  public long resultBytes(int count) {
    return 8L * (count + 1) * (normal ? 2 : 1);
  }

  @Override
  public LinearSolution read(List<double[]> arrays) {
    return LinearSolution.read(arrays);
  }

  @Override
  public Optional<LinearSolution> train(Training training) {
    Moments moments = new Moments(training);
    double mean = moments.means()[features];
    double deviation =
        (normal ? moments.populationDeviations() : moments.sampleDeviations())[features];
    if (deviation == 0 && (intercept || mean == 0)) {
      double[] coefficients = new double[features + 1];
      coefficients[features] = mean;
      return training.onRankZero(() -> new LinearSolution(coefficients));
    }
    if (deviation == 0 && penalty.strength() > 0) {
      // The driver explains.
      return training.onRankZero(() -> LinearSolution.NONE);
    }
    double unit = deviation == 0 ? Math.abs(mean) : deviation;
    Penalty scaled = penalty.dividedBy(unit);
    if (normal || intercept) {
      moments.removeOffsets(training);
    }
    if (normal) {
      double[] gram = training.sum(() -> training.samples().gram(moments.centre()));
      Communicator comm = training.comm();
      comm.reduce(comm.wrap(gram), comm.wrap(gram), ReduceOp.SUM, 0);
      return training.alone(
          check ->
              new NormalEquations(gram, moments, intercept, unit, scaled)
                  .solve(optimizer, training, check));
    }
    return training.lead(
        Loss.SQUARED,
        1,
        ranks -> {
          ScaledObjective.Frame frame = new ScaledObjective.Frame(1, intercept, unit);
          ScaledObjective objective = new ScaledObjective(ranks, moments, scaled, frame);
          double[] l1 = scaled.l1(moments.sampleDeviations(), 1, features);
          Optimizer.Solution solution =
              training.minimize(optimizer, objective, new double[features], l1);
          return new LinearSolution(objective.coefficients(solution.point()), solution.history());
        });
  }
}
