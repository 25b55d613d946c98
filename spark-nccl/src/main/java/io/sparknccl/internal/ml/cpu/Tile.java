package io.sparknccl.internal.ml.cpu;

/**
 * A few consecutive rows, small enough to stay in a core's cache between two products. Margins and
 * multipliers are stored row by row, and the terms are those of {@link Samples}.
 */
abstract class Tile {
  /** About how many values a tile holds. */
  static final int VALUES = 1 << 14;

  static final int MAX_ROWS = 256;

  final int features;
  final int firstRow;
  final int rows;

  Tile(int features, int firstRow, int rows) {
    this.features = features;
    this.firstRow = firstRow;
    this.rows = rows;
  }

  /** Adds the rows times the coefficients to the margins. */
  abstract void multiply(int outputs, double[] coefficients, double[] margins, Workspace scratch);

  /** Adds the features' gradient to the sums. It must follow {@link #multiply} on that scratch. */
  abstract void addGradient(int outputs, double[] multipliers, double[] sums, Workspace scratch);

  abstract void addMoments(double[] centre, double[] weights, double[] sums, Workspace scratch);

  /**
   * @param originNorm the origin's squared length
   */
  abstract void measure(double[] origin, double originNorm, double[] distances, Workspace scratch);

  /** Returns the features of a row of this tile, counted from 0. */
  abstract double[] row(int index);
}
