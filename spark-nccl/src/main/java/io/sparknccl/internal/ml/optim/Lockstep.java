package io.sparknccl.internal.ml.optim;

import io.sparknccl.Buffer;
import io.sparknccl.Communicator;
import io.sparknccl.ElementType;
import io.sparknccl.ReduceOp;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Function;

/**
 * Runs an algorithm on rank 0 alone, so that ranks cannot disagree about its next step. Its
 * coefficients are broadcast, every rank computes the gradient on its own rows, and rank 0 gets the
 * sum.
 */
public final class Lockstep {
  private final Communicator comm;
  private final Buffer message;
  private final Buffer coefficients;
  private final Buffer more;
  private final Buffer gradient;
  private final BiConsumer<Buffer, Buffer> local;

  private Lockstep(
      Communicator comm, Buffer message, Buffer gradient, BiConsumer<Buffer, Buffer> local) {
    this.comm = comm;
    this.message = message;
    this.coefficients = message.slice(0, message.count() - 1);
    this.more = message.slice(message.count() - 1, 1);
    this.gradient = gradient;
    this.local = local;
  }

  /**
   * Every rank calls it.
   *
   * @param length of the coefficients
   * @param sums the length of a gradient, with the loss and whatever else follows it
   * @param local writes this rank's gradient at some coefficients
   * @return the algorithm's result, on rank 0
   */
  public static <T> Optional<T> run(
      Communicator comm,
      int length,
      int sums,
      BiConsumer<Buffer, Buffer> local,
      Function<Lockstep, T> algorithm) {
    try (Buffer message = comm.allocate(ElementType.FLOAT64, length + 1L);
        Buffer gradient = comm.allocate(ElementType.FLOAT64, sums)) {
      Lockstep ranks = new Lockstep(comm, message, gradient, local);
      if (comm.rank() != 0) {
        ranks.serve();
        return Optional.empty();
      }
      ranks.more.copyFrom(new double[] {1});
      T result = algorithm.apply(ranks);
      ranks.more.copyFrom(new double[] {0});
      comm.broadcast(message, 0);
      return Optional.of(result);
    }
  }

  /** Fills {@code total} with the sum of all ranks' gradients. */
  public void evaluate(double[] values, double[] total) {
    coefficients.copyFrom(values);
    sum();
    gradient.copyTo(total);
  }

  /** The same for vectors, which stay in their space. */
  public void evaluate(Vec values, Vec total) {
    values.copyTo(coefficients);
    sum();
    total.copyFrom(gradient);
  }

  private void sum() {
    comm.checkHealth();
    if (comm.size() == 1) {
      local.accept(coefficients, gradient);
    } else {
      comm.broadcast(message, 0);
      contribute();
    }
  }

  private void serve() {
    double[] flag = new double[1];
    while (true) {
      comm.broadcast(message, 0);
      more.copyTo(flag);
      if (flag[0] == 0) {
        return;
      }
      contribute();
    }
  }

  private void contribute() {
    local.accept(coefficients, gradient);
    comm.reduce(gradient, gradient, ReduceOp.SUM, 0);
  }
}
