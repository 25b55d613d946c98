package io.sparknccl;

/** What a rank spends time on. Later versions may add phases. */
public enum Phase {
  /**
   * The stage that reads the input, for the rows source. All ranks wait for the whole of it, so its
   * time is the same.
   */
  PACK,
  /** Loading libraries, waiting for the other ranks, and connecting to them. */
  JOIN,
  /** Copies from the Java heap to the back end's memory. */
  UPLOAD,
  /** An estimator's passes over its rows. */
  COMPUTE,
  /** The communicator's launches, with their waits for other ranks. */
  COLLECTIVE,
  /** Copies from the back end's memory to the Java heap. */
  DOWNLOAD,

  /**
   * Bringing rows to the GPU as cuDF tables, from files, the cache or packed blocks, with the work
   * on each table that overlaps it. Its bytes are those that were not on the GPU already.
   */
  READ
}
