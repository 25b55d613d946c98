package io.sparknccl.internal.calls;

import io.sparknccl.internal.rows.BlockWriter;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.stage.executor.TransformProgram;
import io.sparknccl.internal.stage.source.Pieces;
import io.sparknccl.internal.stage.storage.PieceSummary;
import io.sparknccl.internal.table.BlockPart;
import io.sparknccl.internal.table.Part;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** A program whose ranks take their input's rows as they are, in blocks. */
abstract class BlockProgram implements TransformProgram<byte[], PieceSummary.Size> {
  private static final long serialVersionUID = 1;

  final Layout layout;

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
  public Iterator<byte[]> pack(Iterator<InternalRow> rows, boolean lasting) {
    return BlockWriter.blocks(layout, rows);
  }

  @Override
  public PieceSummary.Size summarize(byte[] block, int index) {
    return new PieceSummary.Size(block.length);
  }

  /** A rank's packed partitions, for its GPU to read. */
  final List<Part> parts(Pieces<byte[]> pieces) {
    return pieces.partitions().stream()
        .<Part>map(p -> new BlockPart(p, layout, () -> pieces.of(p), null, null))
        .toList();
  }
}
