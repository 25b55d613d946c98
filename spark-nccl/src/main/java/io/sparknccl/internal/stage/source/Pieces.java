package io.sparknccl.internal.stage.source;

import io.sparknccl.internal.rows.Heap;
import java.util.Iterator;
import java.util.List;

/** The packed partitions that a rank owns. */
public record Pieces<T>(PackedInput<T, ?> input, List<Integer> partitions) {
  /** The pieces of all of them, in the input's order. */
  public Iterator<T> all() {
    return input.read(partitions);
  }

  /**
   * For a rank that keeps all its pieces, whose eviction would free nothing: pins those on this
   * heap, and returns the bytes of the others, which Spark will not count once they are read.
   */
  public long pinLocal() {
    long pinned = 0;
    long others = 0;
    for (int partition : partitions) {
      long bytes = input.manifests().get(partition).bytes();
      if (input.stored().pin(partition)) {
        pinned += bytes;
      } else {
        others += bytes;
      }
    }
    Heap.countPinned(pinned);
    return others;
  }

  public Iterator<T> of(int partition) {
    return input.read(List.of(partition));
  }
}
