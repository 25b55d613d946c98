package io.sparknccl.cli;

import io.sparknccl.CallMetrics;
import io.sparknccl.spark.SparkCollectives;
import java.io.PrintWriter;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.Row;
import org.jspecify.annotations.Nullable;

/** Prints a one-row result, a column to a line. */
final class ResultPrinter {
  private static final int SHOWN = 8;

  private ResultPrinter() {}

  static void print(Row row, boolean full, PrintWriter out) {
    String[] names = row.schema().fieldNames();
    int width = Arrays.stream(names).mapToInt(String::length).max().orElse(0);
    for (int i = 0; i < names.length; i++) {
      String value = elements(row, i).map(values -> list(values, full)).orElse(text(row.get(i)));
      out.println("  " + names[i] + " ".repeat(width - names[i].length() + 2) + value);
    }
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
    return value instanceof BigDecimal decimal ? decimal.toPlainString() : String.valueOf(value);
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
