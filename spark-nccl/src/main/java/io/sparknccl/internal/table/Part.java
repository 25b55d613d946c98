package io.sparknccl.internal.table;

import ai.rapids.cudf.Table;
import java.util.concurrent.Executor;

/** A piece of one input partition that a thread can bring to the GPU by itself. */
public interface Part {
  int partition();

  /** Whether it is a part of a cached table. */
  default boolean isCached() {
    return false;
  }

  /** Gives its rows to the output, in order. It may throw {@code SourceDeclined}. */
  void read(Output output);

  /** Where a part's tables go. Its methods throw once the reading should stop. */
  interface Output {
    /** The device memory that all parts together should stay within. */
    long budget();

    /**
     * As {@link #reserve} if that much is free. Otherwise it takes a little early, for an upload
     * while the parts before it decode.
     */
    void reserveAhead(long little, long bytes);

    /** Waits until about that much of the budget is this part's. Call it before any table. */
    void reserve(long bytes);

    /** Hands over a table, which stays the caller's. */
    void add(Table table);

    /** Counts bytes that went to the GPU. */
    void count(long bytes);

    void checkRunning();

    /** Threads that all parts share, for reading files. */
    Executor fileThreads();
  }
}
