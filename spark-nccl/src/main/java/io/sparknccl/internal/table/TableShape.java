package io.sparknccl.internal.table;

import ai.rapids.cudf.BaseDeviceMemoryBuffer;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.Table;
import io.sparknccl.internal.rendezvous.CallLog;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.LongStream;

/** A table's types and sizes as numbers that ranks can compare, children after their parents. */
final class TableShape {
  private TableShape() {}

  /** Returns a hash of the types. */
  static long types(Table table) {
    long[] hash = {table.getNumberOfColumns()};
    walk(
        table,
        column -> {
          DType type = column.getType();
          hash[0] = CallLog.mix(hash[0], type.getTypeId().getNativeId());
          hash[0] = CallLog.mix(CallLog.mix(hash[0], type.getScale()), children(column));
        });
    return hash[0];
  }

  /** Returns everything that cuDF limits to 2^31-1: each column's rows, and each string's bytes. */
  static LongStream sizes(Table table) {
    LongStream.Builder sizes = LongStream.builder();
    walk(
        table,
        column -> {
          sizes.add(column.getRowCount());
          if (column.getType().equals(DType.STRING)) {
            BaseDeviceMemoryBuffer text = column.getRowCount() == 0 ? null : column.getData();
            sizes.add(text == null ? 0 : text.getLength());
          }
        });
    return sizes.build();
  }

  /** Refuses tables whose rows would not fit in one. */
  static void checkJoinable(List<Table> tables) {
    List<long[]> each = tables.stream().map(table -> sizes(table).toArray()).toList();
    for (int i = 0; i < each.get(0).length; i++) {
      int at = i;
      long total = each.stream().mapToLong(sizes -> sizes[at]).sum();
      if (total >= Integer.MAX_VALUE) {
        throw new IllegalArgumentException(
            "Cannot make a cuDF table: a column would have "
                + total
                + " rows, list elements or bytes of text, and the limit is 2^31-1. Use more ranks.");
      }
    }
  }

  private static void walk(Table table, Consumer<ColumnView> visitor) {
    for (int i = 0; i < table.getNumberOfColumns(); i++) {
      walk(table.getColumn(i), visitor);
    }
  }

  private static void walk(ColumnView column, Consumer<ColumnView> visitor) {
    visitor.accept(column);
    for (int i = 0; i < children(column); i++) {
      try (ColumnView child = column.getChildColumnView(i)) {
        walk(child, visitor);
      }
    }
  }

  private static int children(ColumnView column) {
    return column.getType().isNestedType() ? column.getNumChildren() : 0;
  }
}
