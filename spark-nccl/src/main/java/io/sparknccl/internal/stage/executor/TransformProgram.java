package io.sparknccl.internal.stage.executor;

import io.sparknccl.internal.stage.storage.PieceSummary;
import org.apache.spark.sql.types.StructType;

/** A program whose ranks return blocks of rows, which become a DataFrame. */
public interface TransformProgram<T, S extends PieceSummary> extends FrameProgram<T, S> {
  StructType resultSchema();

  /** Whether the result is one row, from rank 0. Otherwise each rank contributes a partition. */
  boolean isOneRow();

  /**
   * Whether the result's order and partitions mean nothing, so that it can be cut for all cores to
   * read.
   */
  default boolean isUnordered() {
    return false;
  }
}
