package io.sparknccl.internal.stage.executor;

import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.stage.storage.PieceSummary;
import io.sparknccl.internal.table.Chunks;
import java.util.Iterator;
import org.apache.spark.sql.catalyst.InternalRow;

/** A program whose input is a DataFrame, which may come from any source. */
public interface FrameProgram<T, S extends PieceSummary> extends Program<T, S> {
  /**
   * Packs one partition, on an executor.
   *
   * @param lasting as in {@link InputRows}
   */
  Iterator<T> pack(Iterator<InternalRow> rows, boolean lasting);

  /** Whether the result is the same wherever the partitions begin and end. */
  default boolean ignoresPartitions() {
    return false;
  }

  /** Whether running the ranks twice may repeat effects outside the call. */
  default boolean runsUserCode() {
    return false;
  }

  /** Whether to start again from the rows source after the ranks have declined their tables. */
  default boolean triesRows(SourceDeclined declined) {
    return true;
  }

  /**
   * Returns what the ranks run on cuDF tables. It must give what {@link #plan} would, or decline.
   *
   * @param owners each partition's rank
   */
  RankBody<Chunks> planOnTables(int[] owners);
}
