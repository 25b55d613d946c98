package io.sparknccl.internal.table;

import static java.util.Objects.requireNonNull;

import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.Cuda;
import ai.rapids.cudf.Table;
import io.sparknccl.internal.cuda.PinnedCopier;
import io.sparknccl.internal.rows.ArrowColumn;
import io.sparknccl.internal.rows.Layout;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A range of a device column's rows, on the host. Rows keep their numbers. The values themselves
 * are copied only when they are first asked for.
 */
final class HostRows implements ArrowColumn {
  private final int from;
  private final List<HostRows> children = new ArrayList<>();
  private byte @Nullable [] validity;
  private int[] offsets = {};
  private long dataAddress;
  private long dataFrom;
  private long dataBytes;
  private byte @Nullable [] data;

  private HostRows(int from) {
    this.from = from;
  }

  /** Returns the rows as one struct column. */
  static HostRows locate(Layout layout, Table table, int from, int to) {
    HostRows rows = new HostRows(from);
    for (int i = 0; i < table.getNumberOfColumns(); i++) {
      rows.children.add(locate(layout.child(i), table.getColumn(i), from, to));
    }
    return rows;
  }

  private static HostRows locate(Layout layout, ColumnView column, int from, int to) {
    HostRows rows = new HostRows(from);
    if (from == to) {
      return rows;
    }
    if (column.getNullCount() > 0) {
      byte[] bits = new byte[(to - 1) / 8 - from / 8 + 1];
      rows.validity = Tables.download(Tables.validity(column) + from / 8, bits);
    }
    int first = from;
    int last = to;
    if (layout.kind().hasOffsets()) {
      long at = Tables.address(column.getOffsets()) + (long) Integer.BYTES * from;
      rows.offsets = Tables.download(at, new int[to - from + 1]);
      first = rows.offsets[0];
      last = rows.offsets[to - from];
    }
    for (int i = 0; i < layout.children().size(); i++) {
      try (ColumnView child = column.getChildColumnView(i)) {
        rows.children.add(locate(layout.child(i), child, first, last));
      }
    }
    if (layout.kind() == Layout.Kind.BINARY) {
      try (ColumnView bytes = column.getChildColumnView(0)) {
        rows.locateData(bytes, 1, first, last);
      }
    } else if (!column.getType().isNestedType()) {
      rows.locateData(column, Math.max(1, layout.kind().width()), first, last);
    }
    return rows;
  }

  private void locateData(ColumnView column, long width, int first, int last) {
    dataAddress = Tables.address(column.getData());
    dataFrom = width * first;
    dataBytes = width * (last - first);
  }

  long bytes() {
    return dataBytes
        + (validity == null ? 0 : validity.length)
        + (long) Integer.BYTES * offsets.length
        + children.stream().mapToLong(HostRows::bytes).sum();
  }

  @Override
  public boolean hasNulls() {
    return validity != null;
  }

  @Override
  public boolean isNull(int row) {
    return (requireNonNull(validity)[row / 8 - from / 8] & (1 << (row & 7))) == 0;
  }

  @Override
  public int offset(int row) {
    return offsets[row - from];
  }

  @Override
  public void copyData(long start, byte[] target, int at, int bytes) {
    if (bytes == dataBytes) {
      PinnedCopier.use(
          Cuda.getDevice(), copier -> copier.download(dataAddress + start, target, at, bytes));
      return;
    }
    // Nulls cut the values into runs, and a copy for each would be slow.
    if (data == null) {
      data = Tables.download(dataAddress + dataFrom, new byte[Math.toIntExact(dataBytes)]);
    }
    System.arraycopy(data, (int) (start - dataFrom), target, at, bytes);
  }

  @Override
  public ArrowColumn child(int index) {
    return children.get(index);
  }
}
