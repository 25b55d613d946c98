package io.sparknccl.examples;

import io.sparknccl.Batch;
import io.sparknccl.ml.LocalLoss;
import io.sparknccl.ml.Minimizer;
import io.sparknccl.ml.Minimum;
import io.sparknccl.spark.SparkCollectives;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;

/** Minimises a loss of your own: Poisson regression, on counts drawn from known coefficients. */
public final class PoissonRegression {
  private PoissonRegression() {}

  public static void main(String[] arguments) {
    SparkSession spark = SparkSession.builder().appName("PoissonRegression").getOrCreate();
    int rows = 20_000;
    Dataset<Row> data =
        spark
            .range(rows)
            .select(functions.randn(1).as("x"))
            .selectExpr("x", "floor(exp(1 + 0.5 * x) + rand(2)) count");
    try (SparkCollectives group = SparkCollectives.builder(spark).build()) {
      Minimum best =
          Minimizer.lbfgs()
              .minimize(group, data, new double[2], rank -> loss(rank.partition(), rows));
      System.out.printf(
          Locale.ROOT,
          "log(count) = %.2f + %.2f x, after %d iterations on %s%n",
          best.point()[0],
          best.point()[1],
          best.history().length - 1,
          group);
    } finally {
      spark.stop();
    }
  }

  /** Runs once on each rank, so the rows are unpacked once for all iterations. */
  private static LocalLoss loss(Batch partition, int allRows) {
    List<double[]> samples = new ArrayList<>();
    partition.rows().forEach(row -> samples.add(new double[] {row.getDouble(0), row.getLong(1)}));
    return (point, gradient) -> {
      double loss = 0;
      for (double[] sample : samples) {
        double margin = point[0] + point[1] * sample[0];
        double mean = Math.exp(margin);
        loss += (mean - sample[1] * margin) / allRows;
        gradient[0] += (mean - sample[1]) / allRows;
        gradient[1] += (mean - sample[1]) * sample[0] / allRows;
      }
      return loss;
    };
  }
}
