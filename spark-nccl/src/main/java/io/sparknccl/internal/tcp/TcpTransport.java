package io.sparknccl.internal.tcp;

import io.sparknccl.internal.comm.AbortCheck;
import io.sparknccl.internal.comm.Region;
import io.sparknccl.internal.comm.Step;
import io.sparknccl.internal.comm.Transport;
import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.FailureException;
import io.sparknccl.internal.settings.TcpOptions;
import java.util.List;

/** Chooses an algorithm for each step, and runs it over the mesh. */
final class TcpTransport implements Transport {
  private static final byte[] ZEROS = new byte[1 << 16];

  private final int rank;
  private final int size;
  private final TcpOptions options;
  private final Streams streams;
  private boolean closed;

  TcpTransport(int rank, int size, TcpOptions options, Streams streams) {
    this.rank = rank;
    this.size = size;
    this.options = options;
    this.streams = streams;
  }

  @Override
  public void launch(List<Step> steps, AbortCheck abortCheck) {
    if (closed) {
      throw new FailureException(Failure.Kind.CANCELLED, "its connections are closed");
    }
    try {
      streams.main().wire().begin(steps, abortCheck);
      for (Step step : steps) {
        perform(step, abortCheck);
      }
      streams.main().wire().finish();
    } catch (RuntimeException | Error e) {
      abort();
      throw e;
    }
  }

  @Override
  public void close() {
    closed = true;
    streams.close();
  }

  @Override
  public void abort() {
    close();
  }

  private void perform(Step step, AbortCheck abortCheck) {
    Reducer reducer = new Reducer(step.type(), step.op(), size);
    // Alone, every collective is a copy.
    boolean copies = size == 1 && step.kind() != Step.Kind.ZERO;
    switch (copies ? Step.Kind.COPY : step.kind()) {
      case ALL_REDUCE -> allReduce(step, reducer, abortCheck);
      case REDUCE -> tree(step).reduce(reducer);
      case REDUCE_SCATTER, ALL_GATHER -> Ring.run(rank, size, streams, step, reducer, abortCheck);
      case BROADCAST -> {
        if (step.peer() == rank) {
          copy(step);
        }
        tree(step).broadcast();
      }
      case COPY -> copy(step);
      case ZERO -> zero(step.to());
      case SEND, RECEIVE -> {} // The wire moves these.
    }
  }

  private void allReduce(Step step, Reducer reducer, AbortCheck abortCheck) {
    if (options.usesTree(step.bytes())) {
      Tree tree = tree(step);
      tree.reduce(reducer);
      tree.broadcast();
    } else {
      Ring.run(rank, size, streams, step, reducer, abortCheck);
    }
  }

  private Tree tree(Step step) {
    int arity = options.usesTree(step.bytes()) ? options.treeArity() : 1;
    return new Tree(rank, size, arity, streams.main().wire(), streams.main().scratch(), step);
  }

  private static void copy(Step step) {
    if (!step.from().coincides(step.to())) {
      HostView.of(step.to()).copy(0, HostView.of(step.from()), 0, step.bytes());
    }
  }

  private static void zero(Region region) {
    for (long at = 0; at < region.bytes(); at += ZEROS.length) {
      int length = (int) Math.min(ZEROS.length, region.bytes() - at);
      region.memory().copyFrom(region.offset() + at, ZEROS, 0, length);
    }
  }
}
