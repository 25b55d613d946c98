package io.sparknccl.internal.ml.algorithms;

import dev.ludovic.netlib.blas.JavaBLAS;
import io.sparknccl.internal.ml.optim.Optimizer;
import java.util.Arrays;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.spark.ml.optim.SingularMatrixException;
import org.apache.spark.mllib.linalg.CholeskyDecomposition;

/**
 * Least squares from a Gram matrix, on scaled features: it minimises (c - 2 b'x + x'A x) / 2. With
 * an intercept the data is centred, which takes the intercept out of the system.
 */
final class NormalEquations {
  /** A pivot that keeps less of its diagonal than this is rounding: the columns are dependent. */
  private static final double DEPENDENT = 1e-13;

  private final int size;
  private final boolean intercept;
  private final double unit;
  private final Penalty penalty;
  private final Moments moments;
  private final double[] deviations;
  private final double[] scales;

  /** The upper triangle of A, column by column. */
  private final double[] a;

  private final double[] b;
  private final double c;

  /**
   * @param gram as {@link Samples#gram} returns it, from the means
   * @param unit of the label
   */
  NormalEquations(double[] gram, Moments moments, boolean intercept, double unit, Penalty penalty) {
    this.deviations = moments.populationDeviations();
    this.size = deviations.length - 1;
    this.intercept = intercept;
    this.unit = unit;
    this.penalty = penalty;
    this.moments = moments;
    this.scales = Arrays.stream(deviations).map(d -> d == 0 ? 0 : 1 / d).toArray();
    scales[size] = 1 / unit;
    double[] shift = intercept ? new double[size + 1] : moments.means();
    double[] packed = new double[diagonal(size) + 1];
    for (int j = 0, at = 0; j <= size; j++) {
      for (int i = 0; i <= j; i++) {
        packed[at++] =
            (gram[j * (size + 1) + i] / moments.weight() + shift[i] * shift[j])
                * scales[i]
                * scales[j];
      }
    }
    this.a = Arrays.copyOf(packed, diagonal(size) - size);
    this.b = Arrays.copyOfRange(packed, a.length, a.length + size);
    this.c = packed[diagonal(size)];
    for (int j = 0; j < size; j++) {
      a[diagonal(j)] += penalty.l2(deviations[j]);
    }
  }

  /** Solves by Cholesky where it applies, else by iteration. */
  LinearSolution solve(Optimizer optimizer, Training training) {
    double[] l1 = penalty.l1(deviations, 1, size);
    if (l1 == null) {
      Optional<LinearSolution> exact = byCholesky();
      if (exact.isPresent()) {
        return exact.get();
      }
      training
          .log()
          .accept(training.name() + ": the normal equations are singular, so L-BFGS solves them");
    }
    Optimizer.Objective objective =
        (x, gradient) -> {
          training.comm().checkHealth();
          JavaBLAS.getInstance().dspmv("U", size, 1, a, x, 1, 0, gradient, 1);
          double value = c / 2;
          for (int j = 0; j < size; j++) {
            value += x[j] * (gradient[j] / 2 - b[j]);
            gradient[j] -= b[j];
          }
          return value;
        };
    Optimizer.Solution solution = training.minimize(optimizer, objective, new double[size], l1);
    return new LinearSolution(coefficients(solution.point()), solution.history());
  }

  private Optional<LinearSolution> byCholesky() {
    double[] factor = a.clone();
    double[] x;
    try {
      x = CholeskyDecomposition.solve(factor, b.clone());
    } catch (SingularMatrixException e) {
      return Optional.empty();
    }
    if (IntStream.range(0, size)
        .map(NormalEquations::diagonal)
        .anyMatch(at -> factor[at] * factor[at] < DEPENDENT * a[at])) {
      return Optional.empty();
    }
    return Optional.of(
        new LinearSolution(
            coefficients(x),
            new double[1],
            variances(CholeskyDecomposition.inverse(factor, size))));
  }

  private double[] coefficients(double[] x) {
    double[] all = new double[size + 1];
    all[size] = intercept ? moments.means()[size] : 0;
    for (int j = 0; j < size; j++) {
      all[j] = x[j] * unit * scales[j];
      all[size] -= intercept ? all[j] * moments.means()[j] : 0;
    }
    return all;
  }

  /** The diagonal of the inverse of the system as it was given, the intercept's element last. */
  private double[] variances(double[] inverse) {
    double[] all = new double[intercept ? size + 1 : size];
    for (int j = 0; j < size; j++) {
      all[j] = inverse[diagonal(j)] / (moments.weight() * deviations[j] * deviations[j]);
    }
    if (intercept) {
      double[] mean =
          IntStream.range(0, size).mapToDouble(j -> moments.means()[j] * scales[j]).toArray();
      double[] product = new double[size];
      JavaBLAS.getInstance().dspmv("U", size, 1, inverse, mean, 1, 0, product, 1);
      all[size] = (1 + JavaBLAS.getInstance().ddot(size, mean, 1, product, 1)) / moments.weight();
    }
    return all;
  }

  private static int diagonal(int column) {
    return column * (column + 3) / 2;
  }
}
