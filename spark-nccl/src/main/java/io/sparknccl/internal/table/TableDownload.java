package io.sparknccl.internal.table;

import static java.util.Objects.requireNonNull;

import ai.rapids.cudf.HostColumnVector;
import ai.rapids.cudf.HostColumnVectorCore;
import ai.rapids.cudf.HostMemoryBuffer;
import ai.rapids.cudf.Table;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rows.ArrowColumn;
import io.sparknccl.internal.rows.BlockWriter;
import io.sparknccl.internal.rows.Layout;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Copies a table to the host and cuts it into blocks. */
public final class TableDownload {
  private TableDownload() {}

  public static List<byte[]> download(Layout layout, Table table) {
    if (table.getNumberOfColumns() != layout.children().size()) {
      throw new IllegalArgumentException(
          "Invalid table of %s for %s."
              .formatted(
                  Messages.count(table.getNumberOfColumns(), "column"),
                  layout.type().simpleString()));
    }
    for (int i = 0; i < table.getNumberOfColumns(); i++) {
      CudfTypes.check(layout.child(i), table.getColumn(i));
    }
    if (table.getRowCount() == 0) {
      return List.of();
    }
    try (Closer closer = new Closer()) {
      List<ArrowColumn> columns = new ArrayList<>();
      long bytes = 0;
      for (int i = 0; i < table.getNumberOfColumns(); i++) {
        HostColumnVector column = closer.add(table.getColumn(i).copyToHost());
        bytes += column.getHostMemorySize();
        columns.add(adapt(layout.child(i), column));
      }
      ArrowColumn rows = new HostColumn(null, null, null, columns);
      return BlockWriter.blocks(layout, rows, (int) table.getRowCount(), bytes);
    }
  }

  private static ArrowColumn adapt(Layout layout, HostColumnVectorCore column) {
    List<ArrowColumn> children = new ArrayList<>();
    for (int i = 0; i < layout.children().size(); i++) {
      children.add(adapt(layout.child(i), column.getChildColumnView(i)));
    }
    HostColumnVectorCore values =
        layout.kind() == Layout.Kind.BINARY ? column.getChildColumnView(0) : column;
    return new HostColumn(column.getValidity(), column.getOffsets(), values.getData(), children);
  }

  /** cuDF leaves out the buffers that a column has no use for. */
  private record HostColumn(
      @Nullable HostMemoryBuffer validity,
      @Nullable HostMemoryBuffer offsets,
      @Nullable HostMemoryBuffer data,
      List<ArrowColumn> children)
      implements ArrowColumn {
    @Override
    public boolean hasNulls() {
      return validity != null;
    }

    @Override
    public boolean isNull(int row) {
      return (requireNonNull(validity).getByte(row >>> 3) & (1 << (row & 7))) == 0;
    }

    @Override
    public int offset(int row) {
      return requireNonNull(offsets).getInt((long) Integer.BYTES * row);
    }

    @Override
    public void copyData(long from, byte[] target, int at, int bytes) {
      requireNonNull(data).getBytes(target, at, from, bytes);
    }

    @Override
    public ArrowColumn child(int index) {
      return children.get(index);
    }
  }
}
