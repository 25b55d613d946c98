package io.sparknccl.internal.calls;

import io.sparknccl.internal.rows.BlockColumn;
import io.sparknccl.internal.rows.BlockWriter;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.stage.executor.TableProgram;
import io.sparknccl.internal.stage.storage.PieceSummary;
import java.util.Iterator;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** A program whose ranks take their input's rows as they are, in blocks. */
abstract class BlockProgram implements TableProgram<byte[], BlockProgram.Summary> {
  private static final long serialVersionUID = 1;

  private final Layout layout;

  public record Summary(long bytes, int rows) implements PieceSummary {}

  BlockProgram(StructType input) {
    this.layout = Layout.of(input);
  }

  @Override
  public boolean isOneRow() {
    return false;
  }

  @Override
  public Class<byte[]> pieceType() {
    return byte[].class;
  }

  @Override
  public Iterator<byte[]> pack(Iterator<InternalRow> rows) {
    return BlockWriter.blocks(layout, rows);
  }

  @Override
  public Summary summarize(byte[] block, int index) {
    return new Summary(block.length, BlockColumn.rowCount(block));
  }
}
