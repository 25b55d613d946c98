package io.sparknccl.internal.ml.algorithms;

import dev.ludovic.netlib.blas.JavaBLAS;
import java.util.Arrays;

/**
 * The factor U of a system U'U x = b. Unlike LAPACK's, it can be stopped, and can take a row after
 * the factorisation, which keeps a far offset out of the products that would square its effect.
 */
final class Cholesky {
  /** A pivot that keeps less of its diagonal than this is rounding: the columns are dependent. */
  private static final double DEPENDENT = 1e-13;

  private final JavaBLAS blas = JavaBLAS.getInstance();
  private final int size;
  private final double[] least;
  private final Runnable check;

  /**
   * U column by column, and then the solution of U'z = b. A dependent column has a row of zeros.
   */
  private final double[] u;

  /**
   * @param system the upper triangle, column by column, and then b
   * @param check runs often
   */
  Cholesky(double[] system, int size, Runnable check) {
    this.size = size;
    this.check = check;
    this.u = system.clone();
    this.least = new double[size];
    for (int j = 0; j <= size; j++) {
      check.run();
      forward(u, column(j), 0, j);
      if (j < size) {
        least[j] = DEPENDENT * u[diagonal(j)];
        double square = u[diagonal(j)] - blas.ddot(j, u, column(j), 1, u, column(j), 1);
        u[diagonal(j)] = square > least[j] ? Math.sqrt(square) : 0;
      }
    }
  }

  static int column(int j) {
    return j * (j + 1) / 2;
  }

  static int diagonal(int j) {
    return column(j) + j;
  }

  /** Adds z z' to the matrix and z y to b, by rotations. The row is z, and then y. */
  void addRow(double[] row) {
    double[] cosines = new double[size];
    double[] sines = new double[size];
    for (int j = 0; j <= size; j++) {
      double rest = row[j];
      for (int i = 0, at = column(j); i < j; i++, at++) {
        double rotated = cosines[i] * u[at] + sines[i] * rest;
        rest = cosines[i] * rest - sines[i] * u[at];
        u[at] = rotated;
      }
      if (j < size) {
        rest = isDependent(j) && rest * rest <= least[j] ? 0 : rest;
        double pivot = Math.hypot(u[diagonal(j)], rest);
        cosines[j] = pivot == 0 ? 1 : u[diagonal(j)] / pivot;
        sines[j] = pivot == 0 ? 0 : rest / pivot;
        u[diagonal(j)] = pivot;
      }
    }
  }

  /** Whether the columns before it explain a column, as they do one of zeros. */
  boolean isDependent(int j) {
    return u[diagonal(j)] == 0;
  }

  /**
   * Moves x to a solution, leaving its dependent elements, and returns by how much x'A x / 2 - b'x
   * falls.
   */
  double solveFrom(double[] x) {
    double[] rest = Arrays.copyOfRange(u, column(size), column(size) + size);
    for (int j = 0; j < size; j++) {
      blas.daxpy(j + 1, -x[j], u, column(j), 1, rest, 0, 1);
    }
    double fall = blas.ddot(size, rest, 1, rest, 1) / 2;
    for (int j = size - 1; j >= 0; j--) {
      double step = isDependent(j) ? 0 : rest[j] / u[diagonal(j)];
      x[j] += step;
      blas.daxpy(j, -step, u, column(j), 1, rest, 0, 1);
    }
    return fall;
  }

  /** Returns v' A⁻¹ v, and overwrites v, which is zero before {@code first}. */
  double inverseForm(double[] v, int first) {
    check.run();
    forward(v, 0, first, size);
    return blas.ddot(size, v, 1, v, 1);
  }

  /** Solves U'z = v in place, for the elements in a range of the v that starts at {@code at}. */
  private void forward(double[] v, int at, int from, int to) {
    for (int i = from; i < to; i++) {
      double pivot = u[diagonal(i)];
      double known = blas.ddot(i - from, u, column(i) + from, 1, v, at + from, 1);
      v[at + i] = pivot == 0 ? 0 : (v[at + i] - known) / pivot;
    }
  }
}
