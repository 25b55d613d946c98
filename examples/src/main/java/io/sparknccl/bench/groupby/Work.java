package io.sparknccl.bench.groupby;

import java.util.Comparator;
import java.util.List;

/** One thing to time. */
record Work(Query query, Input input) implements Comparable<Work> {
  /** The works of a peer, whose fastest is set against this one of ours. */
  List<Work> ofPeers() {
    return input.ofPeers().stream().map(other -> new Work(query, other)).toList();
  }

  @Override
  public int compareTo(Work other) {
    return Comparator.comparing(Work::input).thenComparing(Work::query).compare(this, other);
  }

  @Override
  public String toString() {
    return query + ", " + input;
  }
}
