package io.sparknccl.internal.ml.data;

import java.util.Arrays;
import java.util.function.UnaryOperator;

/**
 * What some rows have beside their features. Of the last three, those that a fit lacks are empty.
 */
@SuppressWarnings("ArrayRecordComponent") // They are never compared.
public record RowNumbers(
    double[] labels, double[] weights, double[] offsets, double[] folds, double[] scoreWeights) {
  public static RowNumbers allocate(int rows, TrainingColumns columns) {
    return new RowNumbers(
        new double[rows],
        new double[rows],
        new double[columns.offset() == null ? 0 : rows],
        new double[columns.holdout() == null ? 0 : rows],
        new double[columns.scoreWeight() == null ? 0 : rows]);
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
    UnaryOperator<double[]> ifAny = values -> values.length == 0 ? values : change.apply(values);
    return new RowNumbers(
        change.apply(labels),
        change.apply(weights),
        ifAny.apply(offsets),
        ifAny.apply(folds),
        ifAny.apply(scoreWeights));
  }
}
