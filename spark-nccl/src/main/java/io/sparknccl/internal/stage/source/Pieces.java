package io.sparknccl.internal.stage.source;

import java.util.Iterator;
import java.util.List;

/** The packed partitions that a rank owns. */
public record Pieces<T>(PackedInput<T, ?> input, List<Integer> partitions) {
  /** The pieces of all of them, in the input's order. */
  public Iterator<T> all() {
    return input.read(partitions);
  }

  public Iterator<T> of(int partition) {
    return input.read(List.of(partition));
  }
}
