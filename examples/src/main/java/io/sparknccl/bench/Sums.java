package io.sparknccl.bench;

import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;

/** The sums of three columns, as Spark computes them. It needs none of the library. */
final class Sums {
  private Sums() {}

  static Dataset<Row> query(Dataset<Row> table) {
    return table.agg(functions.sum("v1"), functions.sum("v2"), functions.sum("v3"));
  }

  static double[] collect(Dataset<Row> oneRow) {
    Row row = oneRow.collectAsList().get(0);
    return IntStream.range(0, row.size())
        .mapToDouble(i -> row.<Number>getAs(i).doubleValue())
        .toArray();
  }

  /** Adaptive execution splits an aggregate into two jobs, so Spark may be quicker without it. */
  static void addSparks(
      Benchmark<double[]> benchmark,
      String name,
      SparkSession spark,
      Function<SparkSession, Dataset<Row>> table) {
    for (boolean adaptive : List.of(true, false)) {
      SparkSession session = spark.newSession();
      session.conf().set("spark.sql.adaptive.enabled", adaptive);
      Dataset<Row> rows = table.apply(session);
      benchmark.add(
          name + (adaptive ? "" : ", adaptive execution off"), () -> collect(query(rows)));
    }
  }

  /** Sums in another order differ by rounding, relative to the largest. */
  static boolean agree(double[] found, double[] expected) {
    return agree(found, expected, 1e-11);
  }

  static boolean agree(double[] found, double[] expected, double tolerance) {
    double largest = Arrays.stream(expected).map(Math::abs).max().orElse(0);
    return found.length == expected.length
        && IntStream.range(0, found.length)
            .allMatch(i -> Math.abs(found[i] - expected[i]) <= tolerance * largest);
  }
}
