package io.sparknccl.internal.ml.algorithms;

import io.sparknccl.Communicator;
import io.sparknccl.Phase;
import io.sparknccl.internal.comm.Meter;
import io.sparknccl.internal.ml.data.Loss;
import io.sparknccl.internal.ml.data.Samples;
import io.sparknccl.internal.ml.optim.Lockstep;
import io.sparknccl.internal.ml.optim.Optimizer;
import io.sparknccl.internal.ml.optim.Progress;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One rank's view of a fit.
 *
 * @param log takes lines for the driver's log
 */
public record Training(
    String name,
    Communicator comm,
    Samples samples,
    int threads,
    Meter meter,
    Consumer<String> log) {
  private static final double[] NO_SUMS = {};

  /** Runs an algorithm on rank 0 , as {@link Lockstep#run} does. */
  <T> Optional<T> lead(Loss loss, int outputs, Function<Lockstep, T> algorithm) {
    return Lockstep.run(
        comm,
        (samples.features() + 1) * outputs,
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
    meter.add(Phase.COMPUTE, start, 0);
    return sums;
  }

  Optimizer.Solution minimize(
      Optimizer optimizer, Optimizer.Objective objective, double[] start, double @Nullable [] l1) {
    return optimizer.minimize(objective, start, l1, threads, progress(optimizer.maxIterations()));
  }

  Progress progress(int maxIterations) {
    return new Progress(name, maxIterations, log, System::nanoTime);
  }

  <T> Optional<T> onRankZero(Supplier<T> result) {
    return comm.rank() == 0 ? Optional.of(result.get()) : Optional.empty();
  }
}
