package io.sparknccl.internal.ml.search;

import io.sparknccl.ReduceOp;
import java.util.Set;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;

/** A metric of Spark's RegressionEvaluator. */
public record RegressionMetric(String name, boolean throughOrigin) implements Metric {
  public static final Set<String> NAMES = Set.of("rmse", "mse", "mae", "r2", "var");

  @Override
  public Predictor.Output output() {
    return Predictor.Output.PREDICTION;
  }

  @Override
  public Total measure(Validation rows, double[] predictions) {
    double[] labels = rows.labels();
    double[] own = {
      sum(rows, row -> 1),
      sum(rows, row -> rows.weights()[row]),
      sum(rows, row -> labels[row]),
      sum(
          rows,
          row ->
              name.equals("mae")
                  ? Math.abs(labels[row] - predictions[row])
                  : square(labels[row] - predictions[row]))
    };
    return comm -> {
      double[] sums = comm.allReduce(own, ReduceOp.SUM);
      double weight = sums[0];
      double error = sums[3];
      if (!name.equals("r2") && !name.equals("var")) {
        return name.equals("rmse") ? Math.sqrt(error / weight) : error / weight;
      }
      double[] values = name.equals("var") ? predictions : labels;
      double centre = throughOrigin && name.equals("r2") ? 0 : sums[2] / weight;
      double spread =
          comm.allReduce(
                  new double[] {sum(rows, row -> square(values[row] - centre))}, ReduceOp.SUM)[0];
      if (name.equals("var")) {
        return spread / weight;
      }
      // Spark takes the total sum of squares from an unbiased variance, and counts the weights as
      // rows.
      double freedom = weight - sums[1] / weight;
      return 1
          - error / (throughOrigin ? spread : freedom > 0 ? spread / freedom * (weight - 1) : 0);
    };
  }

  private static double sum(Validation rows, IntToDoubleFunction value) {
    return IntStream.range(0, rows.size())
        .filter(row -> rows.weights()[row] > 0)
        .mapToDouble(row -> rows.weights()[row] * value.applyAsDouble(row))
        .sum();
  }

  private static double square(double value) {
    return value * value;
  }
}
