package io.sparknccl.internal.table;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.Cuda;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.DeviceMemoryBuffer;
import ai.rapids.cudf.Table;
import io.sparknccl.internal.comm.Memory;
import io.sparknccl.internal.cuda.CudfMemory;
import io.sparknccl.internal.rows.BlockColumn;
import io.sparknccl.internal.rows.BlockWriter;
import io.sparknccl.internal.rows.Layout;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Copies each block to the device whole, views its columns in place, and concatenates those. */
public final class TableUpload {
  private TableUpload() {}

  public static Table upload(Layout layout, List<byte[]> stored) {
    List<byte[]> blocks = stored.isEmpty() ? List.of(BlockWriter.empty(layout)) : stored;
    List<BlockColumn> parsed =
        blocks.stream().map(block -> BlockColumn.parse(layout, block)).toList();
    checkLimits(parsed);
    try (Closer closer = new Closer()) {
      long bytes = blocks.stream().mapToLong(block -> block.length).sum();
      DeviceMemoryBuffer all = closer.add(CudfMemory.allocate(bytes));
      Memory memory = CudfMemory.region(all.getAddress(), bytes, () -> {}).memory();
      Cuda.DEFAULT_STREAM.sync();
      ColumnView[][] pieces = new ColumnView[layout.children().size()][blocks.size()];
      long at = 0;
      for (int b = 0; b < blocks.size(); b++) {
        byte[] block = blocks.get(b);
        memory.copyFrom(at, block, 0, block.length);
        DeviceMemoryBuffer onDevice = closer.add(all.slice(at, block.length));
        for (int c = 0; c < pieces.length; c++) {
          pieces[c][b] = view(parsed.get(b).child(c), onDevice, closer);
        }
        at += block.length;
      }
      ColumnVector[] columns = new ColumnVector[pieces.length];
      Arrays.setAll(columns, c -> closer.add(join(pieces[c])));
      return new Table(columns);
    }
  }

  private static ColumnVector join(ColumnView[] pieces) {
    return pieces.length == 1 ? pieces[0].copyToColumnVector() : ColumnVector.concatenate(pieces);
  }

  /** Checks one column's pieces, and their children. */
  private static void checkLimits(List<BlockColumn> pieces) {
    Layout layout = pieces.get(0).layout();
    long rows = pieces.stream().mapToLong(BlockColumn::rows).sum();
    long bytes =
        layout.kind().hasOffsets() ? pieces.stream().mapToLong(BlockColumn::dataBytes).sum() : 0;
    if (Math.max(rows, bytes) >= Integer.MAX_VALUE) {
      throw new IllegalArgumentException(
          "Cannot make a cuDF table: column `%s` has %d values and %d bytes of text, and the limit of each is 2^31-1. Use more ranks."
              .formatted(layout.path(), rows, bytes));
    }
    for (int i = 0; i < layout.children().size(); i++) {
      int child = i;
      checkLimits(pieces.stream().map(piece -> piece.child(child)).toList());
    }
  }

  private static ColumnView view(BlockColumn column, DeviceMemoryBuffer block, Closer closer) {
    Layout layout = column.layout();
    DType type = CudfTypes.of(layout);
    int rows = column.rows();
    Optional<Long> nulls = Optional.of((long) column.nulls());
    DeviceMemoryBuffer validity =
        part(block, column.validityAt(), BlockColumn.validityBytes(rows, column.nulls()), closer);
    DeviceMemoryBuffer offsets =
        part(block, column.offsetsAt(), BlockColumn.offsetBytes(layout, rows), closer);
    DeviceMemoryBuffer data = part(block, column.dataAt(), column.dataBytes(), closer);
    if (!type.isNestedType()) {
      return closer.add(new ColumnView(type, rows, nulls, data, validity, offsets));
    }
    List<ColumnView> children = new ArrayList<>();
    if (layout.kind() == Layout.Kind.BINARY) {
      children.add(
          closer.add(new ColumnView(DType.UINT8, column.dataBytes(), Optional.of(0L), data, null)));
    }
    column.children().forEach(child -> children.add(view(child, block, closer)));
    return closer.add(
        new ColumnView(type, rows, nulls, validity, offsets, children.toArray(ColumnView[]::new)));
  }

  private static @Nullable DeviceMemoryBuffer part(
      DeviceMemoryBuffer block, int at, long bytes, Closer closer) {
    return bytes == 0 ? null : closer.add(block.slice(at, bytes));
  }
}
