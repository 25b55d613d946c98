package io.sparknccl.internal.ml.optim;

import io.sparknccl.Buffer;
import io.sparknccl.Communicator;
import io.sparknccl.ElementType;
import io.sparknccl.ReduceOp;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Function;

/**
 * Runs an algorithm on rank 0 alone, so that ranks cannot disagree about its next step. Each of its
 * <i>questions</i> is broadcast, every rank answers for its own rows, and rank 0 gets the sum.
 */
public final class Lockstep {
  private final Communicator comm;
  private final Buffer message;
  private final Buffer question;
  private final Buffer more;
  private final Buffer answer;
  private final BiConsumer<Buffer, Buffer> local;

  private Lockstep(
      Communicator comm, Buffer message, Buffer answer, BiConsumer<Buffer, Buffer> local) {
    this.comm = comm;
    this.message = message;
    this.question = message.slice(0, message.count() - 1);
    this.more = message.slice(message.count() - 1, 1);
    this.answer = answer;
    this.local = local;
  }

  /**
   * Every rank calls it. An answer is one element longer than a question, as a gradient and its
   * loss are.
   *
   * @param length of a question
   * @param local writes this rank's answer to a question
   * @return the algorithm's result, on rank 0
   */
  public static <T> Optional<T> run(
      Communicator comm,
      int length,
      BiConsumer<Buffer, Buffer> local,
      Function<Lockstep, T> algorithm) {
    try (Buffer message = comm.allocate(ElementType.FLOAT64, length + 1L);
        Buffer answer = comm.allocate(ElementType.FLOAT64, length + 1L)) {
      Lockstep ranks = new Lockstep(comm, message, answer, local);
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

  /** Fills {@code total} with the sum of all ranks' answers. */
  public void ask(double[] values, double[] total) {
    comm.checkHealth();
    question.copyFrom(values);
    if (comm.size() == 1) {
      local.accept(question, answer);
    } else {
      comm.broadcast(message, 0);
      answer();
    }
    answer.copyTo(total);
  }

  private void serve() {
    double[] flag = new double[1];
    while (true) {
      comm.broadcast(message, 0);
      more.copyTo(flag);
      if (flag[0] == 0) {
        return;
      }
      answer();
    }
  }

  private void answer() {
    local.accept(question, answer);
    comm.reduce(answer, answer, ReduceOp.SUM, 0);
  }
}
