package io.sparknccl.internal.tcp;

import io.sparknccl.internal.comm.AbortCheck;
import io.sparknccl.internal.comm.Step;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * The bandwidth-optimal collectives. The data is cut into one <i>part</i> per rank, and each part
 * into <i>segments</i>. In one <i>hop</i> every rank passes a segment to the next rank. A segment
 * of part p is reduced on its way from rank p + 1 round to rank p, and spreads from there. So each
 * value is computed once, in a fixed order, and every rank gets the same bits.
 */
final class Ring {
  /** Below this, a segment's system calls cost more than another stream gains. */
  private static final int LEAST_SEGMENT_BYTES = 64 << 10;

  private final int rank;
  private final int size;
  private final Wire wire;
  private final Scratch scratch;
  private final Pipe next;
  private final Pipe previous;
  private final Step step;
  private final HostView source;
  private final HostView target;
  private final long[] bounds;
  private final int segment;

  private Ring(int rank, long[] bounds, int segment, Streams.Stream stream, Step step) {
    this.rank = rank;
    this.size = bounds.length - 1;
    this.bounds = bounds;
    this.segment = segment;
    this.wire = stream.wire();
    this.scratch = stream.scratch();
    this.next = wire.to((rank + 1) % size, step.tag());
    this.previous = wire.from((rank + size - 1) % size, step.tag());
    this.step = step;
    this.source = HostView.of(step.from());
    this.target = HostView.of(step.to());
  }

  /** Performs an all-reduce, a reduce-scatter or an all-gather among two or more ranks. */
  static void run(
      int rank, int size, Streams streams, Step step, Reducer reducer, AbortCheck abortCheck) {
    long[] bounds = bounds(size, step);
    long longest =
        IntStream.range(0, size).mapToLong(p -> bounds[p + 1] - bounds[p]).max().orElseThrow();
    int segment = segment(longest, streams.count());
    int used = (int) Math.min(streams.count(), (longest - 1) / segment + 1);
    // Streams take the segments in turn, so neither their number nor the size changes the result.
    streams.run(
        used,
        abortCheck,
        (stream, index) -> {
          Ring ring = new Ring(rank, bounds, segment, stream, step);
          long stride = (long) used * segment;
          for (long at = (long) index * segment; at < longest; at += stride) {
            ring.move(at, reducer);
          }
        });
  }

  /** Returns a size that gives every stream a segment of the part, where it can. */
  private static int segment(long part, int streams) {
    long multiple = (part - 1) / streams / LEAST_SEGMENT_BYTES + 1;
    return (int) Math.min(Scratch.SEGMENT_BYTES, multiple * LEAST_SEGMENT_BYTES);
  }

  private static long[] bounds(int size, Step step) {
    if (step.kind() == Step.Kind.ALL_GATHER) {
      return step.bounds();
    }
    long count = step.from().bytes() / step.type().bytes();
    long[] bounds = new long[size + 1];
    Arrays.setAll(bounds, p -> count * p / size * step.type().bytes());
    return bounds;
  }

  /** Does all the step's work on the segment at {@code at} of every part. */
  private void move(long at, Reducer reducer) {
    if (step.kind() == Step.Kind.REDUCE_SCATTER) {
      reduceSegments(at, reducer, at);
      return;
    }
    if (step.kind() == Step.Kind.ALL_REDUCE) {
      reduceSegments(at, reducer, bounds[rank] + at);
    } else {
      target.copy(bounds[rank] + at, source, at, length(rank, at));
    }
    spreadSegments(at);
  }

  /** Reduces the segment at {@code at} of every part, and writes this rank's to the target. */
  private void reduceSegments(long at, Reducer reducer, long targetAt) {
    for (int hop = 1; hop < size; hop++) {
      int out = part(rank - hop);
      int in = part(rank - hop - 1);
      int inBytes = length(in, at);
      wire.exchange(
          next,
          hop == 1 ? source : scratch.partial,
          hop == 1 ? bounds[out] + at : 0,
          length(out, at),
          previous,
          scratch.incoming,
          0,
          inBytes);
      boolean last = in == rank;
      reducer.combine(
          last ? target : scratch.partial,
          last ? targetAt : 0,
          source,
          bounds[in] + at,
          scratch,
          inBytes);
    }
    reducer.finish(target, targetAt, length(rank, at));
  }

  /** Passes the segment at {@code at} of every part from its rank to all others. */
  private void spreadSegments(long at) {
    for (int hop = 1; hop < size; hop++) {
      int out = part(rank - hop + 1);
      int in = part(rank - hop);
      wire.exchange(
          next,
          target,
          bounds[out] + at,
          length(out, at),
          previous,
          target,
          bounds[in] + at,
          length(in, at));
    }
  }

  private int part(int index) {
    return Math.floorMod(index, size);
  }

  private int length(int part, long at) {
    return Math.min(segment, Scratch.segment(bounds[part] + at, bounds[part + 1]));
  }
}
