package io.sparknccl.internal.ml.data;

import java.util.Arrays;
import java.util.function.UnaryOperator;

/**
 * What some rows have beside their features.
 *
 * @param offsets empty if the fit has none
 */
@SuppressWarnings("ArrayRecordComponent") // They are never compared.
public record RowNumbers(double[] labels, double[] weights, double[] offsets) {
  public static RowNumbers allocate(int rows, TrainingColumns columns) {
    return new RowNumbers(
        new double[rows], new double[rows], new double[columns.offset() == null ? 0 : rows]);
  }

  public int rows() {
    return labels.length;
  }

  /** Returns the rows with those numbers, which ascend. */
  public RowNumbers pick(int[] rows) {
    return rows.length == rows()
        ? this
        : map(values -> Arrays.stream(rows).mapToDouble(r -> values[r]).toArray());
  }

  RowNumbers resized(int rows) {
    return map(values -> Arrays.copyOf(values, rows));
  }

  private RowNumbers map(UnaryOperator<double[]> change) {
    return new RowNumbers(
        change.apply(labels),
        change.apply(weights),
        offsets.length == 0 ? offsets : change.apply(offsets));
  }
}
