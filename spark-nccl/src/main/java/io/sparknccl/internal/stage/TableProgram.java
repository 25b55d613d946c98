package io.sparknccl.internal.stage;

import org.apache.spark.sql.types.StructType;

/** A program whose ranks return blocks of rows, which become a DataFrame. */
public interface TableProgram<T> extends Program<T> {
  StructType resultSchema();

  /** Whether the result is one row, from rank 0. Otherwise each rank contributes a partition. */
  boolean isOneRow();
}
