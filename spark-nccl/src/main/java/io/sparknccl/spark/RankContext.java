package io.sparknccl.spark;

import io.sparknccl.Batch;
import io.sparknccl.Communicator;

/** What a {@link RankFunction} works with. The library makes these; do not implement it. */
public interface RankContext {
  /** This rank's communicator, which is valid until the function returns. */
  Communicator communicator();

  /**
   * This rank's rows: whole partitions of the input, in the input's order. It may be empty, and is
   * valid until the function returns.
   */
  Batch partition();

  /** How many threads this rank may keep busy. */
  int threads();
}
