package io.sparknccl.internal.ml.algorithms;
import io.sparknccl.internal.ml.optim.Space;
import io.sparknccl.internal.ml.optim.HeapSpace;

import io.sparknccl.Communicator;
import io.sparknccl.Phase;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.ml.data.Loss;
import io.sparknccl.internal.ml.data.Samples;
import io.sparknccl.internal.ml.optim.Bounds;
import io.sparknccl.internal.ml.optim.Lockstep;
import io.sparknccl.internal.ml.optim.Optimizer;
import io.sparknccl.internal.ml.optim.Progress;
import io.sparknccl.internal.stage.executor.RankInput;
import io.sparknccl.internal.table.BusyRanks;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One rank's view of a fit.
 *
 * @param space for the vectors of a {@link ScaledObjective} and of its optimiser
 */
public record Training(String name, RankInput rank, Samples samples, Space space, Set<String> warned) {
public Training(String name, RankInput rank, Samples samples, Space space) { this(name, rank, samples, space, new HashSet<>()); }

  private static final double[] NO_SUMS = {};

  Communicator comm() {
    return rank.communicator();
  }

  /** Gives each warning once. */
  void warn(String text) {
    if (warned.add(text)) {
      rank.warn().accept(name + ": " + text);
    }
  }

  /** Runs an algorithm on rank 0, as {@link Lockstep#run} does. */
  <T> Optional<T> lead(Loss loss, int outputs, Function<Lockstep, T> algorithm) {
    return Lockstep.run(
        comm(),
        (samples.features() + 1) * outputs + loss.parameters(),
        samples.sumsLength(loss, outputs),
        (coefficients, sums) -> compute(() -> samples.pass(loss, outputs, coefficients, sums)),
        algorithm);
  }

  /** As {@link #sum}, for a pass that returns nothing. */
  void compute(Runnable pass) {
    sum(
        () -> {
          pass.run();
          return NO_SUMS;
        });
  }

  /** Makes a pass over the rows, and times it. */
  double[] sum(Supplier<double[]> pass) {
    long start = System.nanoTime();
    double[] sums = pass.get();
    rank.meter().add(Phase.COMPUTE, start, 0);
    return sums;
  }

  Optimizer.Solution minimize(
      Optimizer optimizer, Optimizer.Objective objective, double[] start, double @Nullable [] l1) {
    return reported(
        optimizer.minimize(
            space, objective, start, l1, progress(optimizer.maxIterations())));
  }

  /** As {@link #minimize}, for an objective that rank 0 computes alone. */
Optimizer.Solution minimizeOnHeap(Optimizer optimizer, HeapSpace.ArrayObjective objective, double[] start, double[] l1) {
 try (Space heap = new HeapSpace(rank.threads())) {
   return reported(optimizer.minimize(heap, HeapSpace.adapt(objective), start, l1, progress(optimizer.maxIterations())));
 }
}

Optimizer.Solution minimizeWithin(
      Bounds bounds, Optimizer optimizer, Optimizer.Objective objective, double[] start) {
    return reported(
        optimizer.minimize(space, objective, start, bounds, progress(optimizer.maxIterations())));
  }

  /** Returns {@link Samples#gram} of all ranks' rows, on rank 0. Every rank calls it. */
  double[] gram(double[] centre) {
    double[] gram = sum(() -> samples.gram(centre));
    comm().reduce(comm().wrap(gram), comm().wrap(gram), ReduceOp.SUM, 0);
    return gram;
  }

  /** Returns the weight of each class over all ranks. Every rank calls it. */
  double[] histogram(int classes) {
    double[] histogram = new double[classes];
    for (int row = 0; row < samples.rows(); row++) {
      histogram[(int) samples.label(row)] += samples.weight(row);
    }
    return comm().allReduce(histogram, ReduceOp.SUM);
  }

  private Optimizer.Solution reported(Optimizer.Solution solution) {
    solution.warning().ifPresent(this::warn);
    return solution;
  }

  Progress progress(int maxIterations) {
    return new Progress(name, maxIterations, rank.log(), System::nanoTime);
  }

  <T> Optional<T> onRankZero(Supplier<T> result) {
    return comm().rank() == 0 ? Optional.of(result.get()) : Optional.empty();
  }

  /**
   * As {@link #onRankZero}, for work that may outlast the timeout. Every rank calls it.
   *
   * @param work takes what it must run often, which throws once the fit should stop
   */
  <T> Optional<T> alone(Function<Runnable, T> work) {
    BusyRanks busy = rank.busy();
    Optional<T> result = onRankZero(() -> work.apply(busy::stillWorking));
    busy.finish();
    return result;
  }
}
