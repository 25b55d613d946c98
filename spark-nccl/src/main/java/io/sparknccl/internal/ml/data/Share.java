package io.sparknccl.internal.ml.data;

import java.io.Serializable;

/**
 * The size of some training rows.
 *
 * @param stored the number of values in the sparse rows
 * @param valueBytes of each value in the dense rows, or 0 if there are none
 */
public record Share(int features, long denseRows, long sparseRows, long stored, int valueBytes)
    implements Serializable {
  /** The most rows that one rank takes. */
  public static final int MAX_ROWS = 2_000_000_000;

  public long rows() {
    return denseRows + sparseRows;
  }

  public Share plus(Share other) {
    return new Share(
        features,
        denseRows + other.denseRows,
        sparseRows + other.sparseRows,
        stored + other.stored,
        Math.max(valueBytes, other.valueBytes));
  }

  /** The memory that the rows take, with their labels and weights. */
  public long bytes() {
    return valueBytes * denseRows * features + 12 * stored + 8 * sparseRows + 16 * rows();
  }
}
