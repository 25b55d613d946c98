package io.sparknccl.internal.stage.storage;

import java.io.Serializable;

/** What the driver must know of a stored piece. Implement it with a record: they are compared. */
public interface PieceSummary extends Serializable {
  long bytes();

  /** The summary of a piece whose size is all that matters. */
  record Size(long bytes) implements PieceSummary {}

  /** Summarises the pieces of a partition. */
  interface Maker<T, S extends PieceSummary> extends Serializable {
    S summarize(T piece, int index);

    /** Whether the piece's partition must go to disk, to leave the heap to other tasks. */
    default boolean crowdsHeap(T piece) {
      return false;
    }
  }
}
