package io.sparknccl.internal.stage.executor;

import io.sparknccl.internal.stage.storage.PieceSummary;
import java.util.Iterator;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** A program whose ranks return blocks of rows, which become a DataFrame. */
public interface TableProgram<T, S extends PieceSummary> extends Program<T, S> {
  /** Packs one partition, on an executor. */
  Iterator<T> pack(Iterator<InternalRow> rows);

  StructType resultSchema();

  /** Whether the result is one row, from rank 0. Otherwise each rank contributes a partition. */
  boolean isOneRow();
}
