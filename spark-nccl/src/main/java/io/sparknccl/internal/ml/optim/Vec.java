package io.sparknccl.internal.ml.optim;

import io.sparknccl.Buffer;

/**
 * Doubles in a {@link Space}. The other vectors that a method takes are of the same space. Some
 * methods see a vector as a matrix, stored by rows, with one of {@code factors} for each row.
 */
public interface Vec {
  int length();

  /** Returns a view. */
  Vec slice(int from, int count);

  /**
   * Sets each element to a formula of the number and of the inputs' elements, and returns itself.
   * It may be an input.
   */
  Vec set(Formula formula, double number, Vec... inputs);

  default Vec set(Formula formula, Vec... inputs) {
    return set(formula, 1, inputs);
  }

  /** Adds a multiple of another vector, and returns itself. */
  default Vec add(double factor, Vec other) {
    return set(Formula.SUM, factor, this, other);
  }

  /** Returns the sum of the rows, each times its factor. */
  double[] sumRows(Vec factors, int columns);

  default double dot(Vec other) {
    return sumRows(other, 1)[0];
  }

  default double norm() {
    return Math.sqrt(dot(this));
  }

  /** Sets each row to the source's, times its factor. */
  void scaleRows(Vec source, Vec factors, int columns);

  /** Adds to each row the given one, times its factor. */
  void addToRows(Vec factors, double[] row);

  double min();

  /**
   * Returns the positions, in any order, of the elements that are above one number and at most
   * another.
   */
  int[] between(double above, double most);

  double[] at(int... positions);

  double[] toArray();

  void copyFrom(double[] values);

  /** Takes a buffer of the back end, of the same length. */
  void copyFrom(Buffer source);

  void copyTo(Buffer target);
}
