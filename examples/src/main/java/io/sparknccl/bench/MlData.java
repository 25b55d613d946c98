package io.sparknccl.bench;

import java.util.Arrays;
import java.util.SplittableRandom;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** The cached training sets of {@code bench ml}. Each row depends on its number alone. */
final class MlData {
  static final int CLASSES = 10;

  /** Between neighbouring features. It makes the optimiser need all its iterations. */
  private static final double CORRELATION = 0.98;

  private MlData() {}

  /** Has the labels {@code label} (0 or 1), {@code class}, {@code value} and {@code count}. */
  static Dataset<Row> dense(SparkSession spark, long rows, int features) {
    return cache(denseRows(spark, rows, features));
  }

  /** The same rows, not cached. */
  static Dataset<Row> denseRows(SparkSession spark, long rows, int features) {
    double[][] truth = new double[CLASSES][];
    Arrays.setAll(
        truth,
        c ->
            new SplittableRandom(-1 - c)
                .doubles(features, -2, 2)
                .map(v -> v / Math.sqrt(features))
                .toArray());
    StructType schema =
        new StructType()
            .add("features", SQLDataTypes.VectorType())
            .add("label", "double")
            .add("class", "double")
            .add("value", "double")
            .add("count", "double");
    return frame(
        spark,
        rows,
        schema,
        id -> {
          SplittableRandom random = new SplittableRandom(id).split();
          double[] x = new double[features];
          x[0] = random.nextGaussian();
          for (int j = 1; j < features; j++) {
            x[j] =
                CORRELATION * x[j - 1]
                    + Math.sqrt(1 - CORRELATION * CORRELATION) * random.nextGaussian();
          }
          Vector vector = Vectors.dense(x);
          double[] margins = new double[CLASSES];
          Arrays.setAll(margins, c -> vector.dot(Vectors.dense(truth[c])) + random.nextGaussian());
          return RowFactory.create(
              vector,
              margins[0] > 0 ? 1.0 : 0.0,
              (double) Vectors.dense(margins).argmax(),
              margins[0],
              Math.floor(Math.exp(margins[0] / 2)));
        });
  }

  /** Low indices are the most frequent, as words are. */
  static Dataset<Row> sparse(SparkSession spark, long rows, int features, int perRow) {
    StructType schema =
        new StructType().add("features", SQLDataTypes.VectorType()).add("label", "double");
    return cache(
        frame(
            spark,
            rows,
            schema,
            id -> {
              SplittableRandom random = new SplittableRandom(id).split();
              int[] indices =
                  random
                      .doubles()
                      .mapToInt(u -> (int) (u * u * features))
                      .distinct()
                      .limit(perRow)
                      .sorted()
                      .toArray();
              double[] values = random.doubles(perRow).toArray();
              double margin = random.nextGaussian();
              for (int i = 0; i < perRow; i++) {
                margin += values[i] * Math.sin(indices[i]);
              }
              return RowFactory.create(
                  Vectors.sparse(features, indices, values), margin > 0 ? 1.0 : 0.0);
            }));
  }

  private static Dataset<Row> frame(
      SparkSession spark,
      long rows,
      StructType schema,
      org.apache.spark.api.java.function.Function<Long, Row> row) {
    return spark.createDataFrame(spark.range(rows).javaRDD().map(row), schema);
  }

  private static Dataset<Row> cache(Dataset<Row> frame) {
    frame.cache().count();
    return frame;
  }
}
