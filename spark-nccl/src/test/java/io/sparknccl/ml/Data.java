package io.sparknccl.ml;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.sparknccl.testing.Sessions;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.DoubleUnaryOperator;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.FilterFunction;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.LongAccumulator;

/** Training sets with the columns label, features and weight. */
final class Data {
  static final StructType SCHEMA =
      new StructType()
          .add("label", "double")
          .add("features", SQLDataTypes.VectorType())
          .add("weight", "double");

  enum Storage {
    DENSE,
    SPARSE,
    MIXED
  }

  private Data() {}

  static IntStream ranks() {
    return Sessions.ON_GPU ? IntStream.of(1, 2) : IntStream.of(1, 2, 3);
  }

  /**
   * Noisy rows of a linear model. A third of the values and a tenth of the weights are zero, and
   * from 4 features on, one is constant and one always zero.
   *
   * @param classes 0 for a real-valued label
   */
  static List<Row> rows(int count, int features, int classes, Storage storage) {
    Random random = new Random(31L * features + classes);
    double[][] truth = new double[Math.max(1, classes)][];
    Arrays.setAll(truth, c -> random.doubles(features, -1, 1).toArray());
    List<Row> rows = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      double[] x = new double[features];
      Arrays.setAll(
          x, j -> random.nextInt(3) == 0 ? 0 : (random.nextGaussian() + 0.3) * (0.5 + j % 3));
      if (features >= 4) {
        // Only a power of two is sure to stay constant in MLlib's weighted mean.
        x[1] = 2;
        x[3] = 0;
      }
      double[] margins = new double[truth.length];
      Arrays.setAll(
          margins,
          c ->
              IntStream.range(0, features).mapToDouble(j -> truth[c][j] * x[j]).sum()
                      / Math.sqrt(features)
                  + random.nextGaussian());
      Vector vector = Vectors.dense(x);
      boolean sparse = storage == Storage.SPARSE || (storage == Storage.MIXED && i % 3 == 0);
      double label = classes == 0 ? 3 * margins[0] + 5 : Vectors.dense(margins).argmax();
      rows.add(
          RowFactory.create(
              label,
              sparse ? vector.toSparse() : vector,
              i % 10 == 9 ? 0 : random.nextDouble(0.2, 3)));
    }
    return rows;
  }

  static Dataset<Row> frame(List<Row> rows, int partitions) {
    SparkSession spark = Sessions.contract();
    return spark.createDataFrame(
        JavaSparkContext.fromSparkContext(spark.sparkContext()).parallelize(rows, partitions),
        SCHEMA);
  }

  static List<Row> change(List<Row> rows, UnaryOperator<double[]> features) {
    return rows.stream()
        .map(
            row ->
                RowFactory.create(
                    row.get(0),
                    Vectors.dense(features.apply(row.<Vector>getAs(1).toArray().clone())),
                    row.get(2)))
        .toList();
  }

  static List<Row> stored(List<Row> rows, Storage storage) {
    return IntStream.range(0, rows.size())
        .mapToObj(
            i -> {
              Vector vector = rows.get(i).getAs(1);
              boolean sparse =
                  storage == Storage.SPARSE || (storage == Storage.MIXED && i % 3 == 0);
              return RowFactory.create(
                  rows.get(i).get(0),
                  sparse ? vector.toSparse() : vector.toDense(),
                  rows.get(i).get(2));
            })
        .toList();
  }

  static List<Row> relabel(List<Row> rows, DoubleUnaryOperator label) {
    return rows.stream()
        .map(
            row -> RowFactory.create(label.applyAsDouble(row.getDouble(0)), row.get(1), row.get(2)))
        .toList();
  }

  /** Adds one to the count for each row that is read. */
  static Dataset<Row> counted(Dataset<Row> data, LongAccumulator count) {
    return data.filter(
        (FilterFunction<Row>)
            row -> {
              count.add(1);
              return true;
            });
  }

  static Row row(double label, double... features) {
    return RowFactory.create(label, Vectors.dense(features), 1.0);
  }

  static List<Row> breastCancer() {
    return lines("breast_cancer.csv").stream()
        .skip(1)
        .map(line -> Arrays.stream(line.split(",", -1)).mapToDouble(Double::parseDouble).toArray())
        .map(values -> row(values[30], Arrays.copyOf(values, 30)))
        .toList();
  }

  static List<Row> libsvm(String file, int features) {
    List<Row> rows = new ArrayList<>();
    for (String line : lines(file)) {
      String[] words = line.strip().split("[ :]+", -1);
      double[] x = new double[features];
      for (int i = 1; i < words.length; i += 2) {
        x[Integer.parseInt(words[i]) - 1] = Double.parseDouble(words[i + 1]);
      }
      rows.add(RowFactory.create(Double.parseDouble(words[0]), Vectors.dense(x).toSparse(), 1.0));
    }
    return rows;
  }

  private static List<String> lines(String file) {
    try (InputStream in = Data.class.getResourceAsStream("/data/" + file)) {
      return new String(in.readAllBytes(), UTF_8).lines().toList();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
