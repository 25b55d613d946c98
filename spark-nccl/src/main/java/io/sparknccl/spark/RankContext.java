package io.sparknccl.spark;

import io.sparknccl.Batch;
import io.sparknccl.Communicator;

/** What a {@link RankFunction} works with. The library makes these; do not implement it. */
public interface RankContext {
  /** This rank's communicator, which is valid until the function returns. */
  Communicator communicator();

  /**
   * This rank's rows: whole partitions of the input, in the input's order. It may be empty. Rows of
   * a cached table, and rows from files that do not fit the heap, can be read only until the
   * function returns.
   */
  Batch partition();

  /** How many threads this rank may keep busy. */
  int threads();
}
