package io.sparknccl.cli;

import io.sparknccl.CallMetrics;
import io.sparknccl.cli.input.Columns;
import io.sparknccl.spark.SparkCollectives;
import java.io.PrintWriter;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.commons.lang3.StringUtils;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.jspecify.annotations.Nullable;

/** Prints the results of reductions. */
final class ResultPrinter {
  private static final int SHOWN = 8;
  private static final int KEYS_SHOWN = 20;

  private ResultPrinter() {}

  /** Prints one row, a column to a line. */
  static void print(Row row, boolean full, PrintWriter out) {
    String[] names = row.schema().fieldNames();
    int width = Arrays.stream(names).mapToInt(String::length).max().orElse(0);
    for (int i = 0; i < names.length; i++) {
      out.println("  " + names[i] + " ".repeat(width - names[i].length() + 2) + cell(row, i, full));
    }
  }

  /** Prints a table in the order of its first columns, which are the keys. */
  static void printByKey(Dataset<Row> result, int keys, boolean full, PrintWriter out) {
    String[] names = result.columns();
    Dataset<Row> sorted = Columns.numbered(result).orderBy(Columns.firstNumbered(keys));
    List<List<String>> lines = new ArrayList<>(List.of(List.of(names)));
    for (Row row : full ? sorted.collectAsList() : sorted.takeAsList(KEYS_SHOWN)) {
      lines.add(IntStream.range(0, names.length).mapToObj(i -> cell(row, i, full)).toList());
    }
    int[] widths = new int[names.length];
    Arrays.setAll(
        widths, i -> lines.stream().mapToInt(line -> line.get(i).length()).max().orElse(0));
    for (List<String> line : lines) {
      out.println(
          IntStream.range(0, names.length)
              .mapToObj(i -> "  " + StringUtils.rightPad(line.get(i), widths[i]))
              .collect(Collectors.joining())
              .stripTrailing());
    }
    long count = result.count();
    if (count >= lines.size()) {
      out.println("  ... (" + count + " keys; --full shows all)");
    }
  }

  private static String cell(Row row, int column, boolean full) {
    return elements(row, column).map(values -> list(values, full)).orElse(text(row.get(column)));
  }

  /** Returns the elements of an array or a vector, and nothing for other values. */
  static Optional<List<?>> elements(Row row, int column) {
    if (row.get(column) instanceof Vector vector) {
      return Optional.of(Arrays.stream(vector.toArray()).boxed().toList());
    }
    return row.get(column) instanceof scala.collection.Seq
        ? Optional.of(row.getList(column))
        : Optional.empty();
  }

  private static String list(List<?> values, boolean full) {
    boolean cut = !full && values.size() > SHOWN;
    return values.stream()
        .limit(cut ? SHOWN : values.size())
        .map(ResultPrinter::text)
        .collect(
            Collectors.joining(
                ", ", "[", cut ? ", ...] (" + values.size() + " values; --full shows all)" : "]"));
  }

  private static String text(@Nullable Object value) {
    if (value instanceof byte[] bytes) {
      return "0x" + HexFormat.of().formatHex(bytes);
    }
    // A key's own line breaks and escapes must not reach the terminal.
    return value instanceof BigDecimal decimal
        ? decimal.toPlainString()
        : String.valueOf(value).replaceAll("\\p{Cc}", " ");
  }

  /**
   * Names the source of the group's latest call. On a GPU it also says why that was no faster one.
   */
  static String source(SparkCollectives group) {
    CallMetrics metrics = group.lastMetrics().orElseThrow();
    boolean explained = group.backend().equals("nccl") && !metrics.sourceReason().isEmpty();
    return "the "
        + metrics.source()
        + " source"
        + (explained ? " (" + metrics.sourceReason() + ")" : "");
  }
}
