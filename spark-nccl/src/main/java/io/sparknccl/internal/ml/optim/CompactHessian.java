package io.sparknccl.internal.ml.optim;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.commons.math3.linear.ArrayRealVector;
import org.apache.commons.math3.linear.DecompositionSolver;
import org.apache.commons.math3.linear.LUDecomposition;
import org.apache.commons.math3.linear.MatrixUtils;
import org.apache.commons.math3.linear.RealMatrix;
import org.apache.commons.math3.linear.RealVector;
import org.jspecify.annotations.Nullable;

/**
 * The Hessian that some corrections imply, as theta I - W M W' (Byrd, Nocedal and Schnabel). The
 * columns of W are each y, and then each s times theta.
 */
final class CompactHessian {
  final double theta;
  final RealMatrix middle;
  private final List<Vec> columns;

  /** The corrections' products, most of which the next iteration's Hessian has too. */
  private final Map<List<Object>, Double> products = new HashMap<>();

  /** Takes at least one correction, and the Hessian of the iteration before. */
  CompactHessian(List<Descent.Correction> history, @Nullable CompactHessian before) {
    int m = history.size();
    Descent.Correction newest = history.get(m - 1);
    this.theta = newest.y().dot(newest.y()) / newest.curvature();
    this.columns =
        Stream.concat(
                history.stream().map(Descent.Correction::y),
                history.stream().map(Descent.Correction::s))
            .toList();
    Map<List<Object>, Double> known = before == null ? Map.of() : before.products;
    double[][] inverse = new double[2 * m][2 * m];
    for (int i = 0; i < m; i++) {
      Descent.Correction later = history.get(i);
      inverse[i][i] = -later.curvature();
      for (int j = 0; j <= i; j++) {
        Descent.Correction earlier = history.get(j);
        inverse[m + i][m + j] =
            inverse[m + j][m + i] = theta * product(later, earlier, earlier.s(), known);
        inverse[m + i][j] =
            inverse[j][m + i] = j == i ? 0 : product(later, earlier, earlier.y(), known);
      }
    }
    this.middle = solver(MatrixUtils.createRealMatrix(inverse)).getInverse();
  }

  static DecompositionSolver solver(RealMatrix matrix) {
    DecompositionSolver solver = new LUDecomposition(matrix, Double.MIN_VALUE).getSolver();
    if (!solver.isNonSingular()) {
      throw new LineSearch.Failed();
    }
    return solver;
  }

  int width() {
    return columns.size();
  }

  /** Returns W' v. */
  RealVector project(Vec v) {
    return new ArrayRealVector(
        IntStream.range(0, width()).mapToDouble(j -> scale(j) * columns.get(j).dot(v)).toArray(),
        false);
  }

  /** Adds W c to the target. */
  void expand(RealVector c, Vec target) {
    for (int j = 0; j < width(); j++) {
      target.add(scale(j) * c.getEntry(j), columns.get(j));
    }
  }

  /** Returns some rows of W, by their place in the array. */
  IntFunction<RealVector> rows(int[] positions) {
    List<double[]> values = columns.stream().map(column -> column.at(positions)).toList();
    return row ->
        new ArrayRealVector(
            IntStream.range(0, width()).mapToDouble(j -> scale(j) * values.get(j)[row]).toArray(),
            false);
  }

  /** Returns W' W of the rows where the mask is 1. */
  RealMatrix gram(Vec mask, Vec scratch) {
    double[][] gram = new double[width()][width()];
    for (int i = 0; i < width(); i++) {
      scratch.set(Formula.PRODUCT, columns.get(i), mask);
      for (int j = 0; j <= i; j++) {
        gram[i][j] = gram[j][i] = scale(i) * scale(j) * scratch.dot(columns.get(j));
      }
    }
    return MatrixUtils.createRealMatrix(gram);
  }

  private double scale(int column) {
    return 2 * column < width() ? 1 : theta;
  }

  /**
   * The later correction's s, times a vector of the earlier. Vectors are used again, so they alone
   * name no product.
   */
  private double product(
      Descent.Correction later,
      Descent.Correction earlier,
      Vec own,
      Map<List<Object>, Double> known) {
    List<Object> key = List.of(later, earlier, own);
    double value = known.containsKey(key) ? known.get(key) : later.s().dot(own);
    products.put(key, value);
    return value;
  }
}
