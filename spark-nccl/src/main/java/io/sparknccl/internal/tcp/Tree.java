package io.sparknccl.internal.tcp;

import io.sparknccl.internal.comm.Step;
import java.util.Arrays;
import java.util.function.IntFunction;

/**
 * The collectives with few hops. A rank's <i>place</i> is its distance from the root, counting
 * upwards and round; place p has the children {@code arity * p + 1} onwards. Arity 1 makes a chain,
 * which is how rooted collectives follow the ring. Segments flow up, each rank combining its own
 * values with its children's in order, and flow down unchanged.
 */
final class Tree {
  private final Wire wire;
  private final Scratch scratch;
  private final Step step;
  private final int parent;
  private final int[] children;

  /** Prepares one step among two or more ranks. */
  Tree(int rank, int size, int arity, Wire wire, Scratch scratch, Step step) {
    this.wire = wire;
    this.scratch = scratch;
    this.step = step;
    int root = step.peer();
    int place = Math.floorMod(rank - root, size);
    long firstChild = (long) arity * place + 1;
    this.parent = place == 0 ? -1 : ((place - 1) / arity + root) % size;
    this.children = new int[(int) Math.max(0, Math.min(arity, size - firstChild))];
    Arrays.setAll(children, i -> (int) ((firstChild + i + root) % size));
  }

  void reduce(Reducer reducer) {
    Pipe up = parent < 0 ? null : wire.to(parent, step.tag());
    Pipe[] below = pipes(child -> wire.from(child, step.tag()));
    HostView source = HostView.of(step.from());
    HostView sum = up == null ? HostView.of(step.to()) : scratch.partial;
    for (long at = 0; at < step.bytes(); at += Scratch.SEGMENT_BYTES) {
      int bytes = Scratch.segment(at, step.bytes());
      long sumAt = up == null ? at : 0;
      HostView soFar = source;
      long soFarAt = at;
      for (Pipe child : below) {
        wire.receive(child, scratch.incoming, 0, bytes);
        reducer.combine(sum, sumAt, soFar, soFarAt, scratch, bytes);
        soFar = sum;
        soFarAt = sumAt;
      }
      if (up == null) {
        reducer.finish(sum, sumAt, bytes);
      } else {
        wire.send(up, soFar, soFarAt, bytes);
      }
    }
  }

  /** Spreads the root's target. */
  void broadcast() {
    Pipe above = parent < 0 ? null : wire.from(parent, step.tag());
    Pipe[] below = pipes(child -> wire.to(child, step.tag()));
    HostView target = HostView.of(step.to());
    for (long at = 0; at < step.bytes(); at += Scratch.SEGMENT_BYTES) {
      int bytes = Scratch.segment(at, step.bytes());
      if (above != null) {
        wire.receive(above, target, at, bytes);
      }
      for (Pipe child : below) {
        wire.send(child, target, at, bytes);
      }
    }
  }

  private Pipe[] pipes(IntFunction<Pipe> open) {
    Pipe[] pipes = new Pipe[children.length];
    Arrays.setAll(pipes, i -> open.apply(children[i]));
    return pipes;
  }
}
