package io.sparknccl.ml;

import java.math.BigDecimal;
import java.math.MathContext;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.function.Function;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.Row;

/** References for the estimators, in arithmetic that no offset or scale disturbs. */
final class Exact {
  static final MathContext DIGITS = new MathContext(200);

  private Exact() {}

  static BigDecimal of(double value) {
    return new BigDecimal(value);
  }

  static double[] features(Row row) {
    return row.<Vector>getAs(1).toArray();
  }

  static BigDecimal mean(List<Row> rows, Function<Row, BigDecimal> value) {
    BigDecimal sum = BigDecimal.ZERO;
    BigDecimal weight = BigDecimal.ZERO;
    for (Row row : rows) {
      sum = sum.add(value.apply(row).multiply(of(row.getDouble(2))));
      weight = weight.add(of(row.getDouble(2)));
    }
    return sum.divide(weight, DIGITS);
  }

  static double deviation(List<Row> rows, ToDoubleFunction<Row> value) {
    BigDecimal mean = mean(rows, row -> of(value.applyAsDouble(row)));
    return Math.sqrt(
        mean(rows, row -> of(value.applyAsDouble(row)).subtract(mean).pow(2)).doubleValue());
  }

  /** The slopes are followed by an intercept, if there is one. */
  static BigDecimal margin(BigDecimal[] model, Row row) {
    return IntStream.range(0, model.length)
        .mapToObj(j -> model[j].multiply(term(row, j)))
        .reduce(BigDecimal.ZERO, BigDecimal::add)
        .round(DIGITS);
  }

  /** Newton's method, whose first step already solves least squares. */
  static BigDecimal[] minimum(List<Row> rows, int size, boolean logistic) {
    BigDecimal[] model = new BigDecimal[size];
    Arrays.fill(model, BigDecimal.ZERO);
    for (int step = 0; step < (logistic ? 9 : 1); step++) {
      BigDecimal[][] system = new BigDecimal[size][size + 1];
      Arrays.stream(system).forEach(line -> Arrays.fill(line, BigDecimal.ZERO));
      for (Row row : rows) {
        BigDecimal margin = margin(model, row);
        double chance = 1 / (1 + Math.exp(-margin.doubleValue()));
        BigDecimal error = of(row.getDouble(0)).subtract(logistic ? of(chance) : margin);
        BigDecimal curvature = of(logistic ? chance * (1 - chance) : 1);
        for (int i = 0; i < size; i++) {
          BigDecimal weighted = term(row, i).multiply(of(row.getDouble(2)));
          for (int j = 0; j <= size; j++) {
            system[i][j] =
                system[i][j].add(
                    weighted.multiply(j < size ? term(row, j).multiply(curvature) : error), DIGITS);
          }
        }
      }
      BigDecimal[] change = solve(system);
      Arrays.setAll(model, j -> model[j].add(change[j], DIGITS));
    }
    return model;
  }

  static BigDecimal squaredDistance(double[] a, double[] b) {
    return IntStream.range(0, a.length)
        .mapToObj(j -> of(a[j]).subtract(of(b[j])).pow(2))
        .reduce(BigDecimal.ZERO, BigDecimal::add);
  }

  static int nearest(Row row, Vector[] centres) {
    return IntStream.range(0, centres.length)
        .boxed()
        .min(Comparator.comparing(c -> squaredDistance(features(row), centres[c].toArray())))
        .orElseThrow();
  }

  private static BigDecimal term(Row row, int j) {
    Vector features = row.getAs(1);
    return j < features.size() ? of(features.apply(j)) : BigDecimal.ONE;
  }

  /** Gauss-Jordan elimination, which needs no pivoting for a positive definite matrix. */
  private static BigDecimal[] solve(BigDecimal[][] system) {
    int size = system.length;
    for (int pivot = 0; pivot < size; pivot++) {
      for (int i = 0; i < size; i++) {
        BigDecimal factor = system[i][pivot].divide(system[pivot][pivot], DIGITS);
        for (int j = 0; i != pivot && j <= size; j++) {
          system[i][j] = system[i][j].subtract(factor.multiply(system[pivot][j]), DIGITS);
        }
      }
    }
    return IntStream.range(0, size)
        .mapToObj(i -> system[i][size].divide(system[i][i], DIGITS))
        .toArray(BigDecimal[]::new);
  }
}
