package io.sparknccl.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.sparknccl.Phase;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Sessions;
import io.sparknccl.testing.Sources;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** A fit in float32 is the fit in float64 of the rounded rows. */
@Contract
class Float32Test {
  @TempDir Path folder;

  private record Case(int classes, Supplier<Estimator<?>> estimator) {
    @Override
    public String toString() {
      return estimator.get().getClass().getSimpleName() + " of " + classes + " classes";
    }
  }

  static Stream<Case> cases() {
    List<Case> cases =
        List.of(
            new Case(2, CollectiveLogisticRegression::new),
            new Case(3, CollectiveLogisticRegression::new),
            new Case(0, CollectiveLinearRegression::new),
            new Case(0, CollectiveGeneralizedLinearRegression::new),
            new Case(2, () -> new CollectiveKMeans().setK(3)),
            new Case(2, () -> new CollectiveKMeans().setDistanceMeasure("cosine")),
            new Case(2, () -> new CollectivePCA().setK(2).setInputCol("features")));
    return cases.stream().limit(Sessions.QUICK ? 1 : cases.size());
  }

  @ParameterizedTest
  @MethodSource("cases")
  void vectorsAndArraysGiveTheModelOfTheRoundedRows(Case work) {
    List<Row> rows =
        Data.change(
            Data.rows(200, 3, work.classes(), Data.Storage.DENSE),
            x -> new double[] {x[0], x[1] + 3, x[2] + 0.1});
    double[] expected =
        fit(
            work,
            "float64",
            Data.frame(
                Data.change(rows, x -> Arrays.stream(x).map(value -> (float) value).toArray()), 2));
    Dataset<Row> vectors = Data.frame(rows, 2);
    Dataset<Row> floats =
        vectors.withColumn(
            "features",
            org.apache.spark.ml.functions.vector_to_array(functions.col("features"), "float32"));
    // A GPU rounds once more when it scales the rows.
    double tolerance = work.estimator().get() instanceof CollectiveKMeans ? 1e-6 : 1e-10;
    Fits.assertClose(fit(work, "float32", vectors), expected, tolerance);
    Fits.assertClose(
        fit(work, "float32", Sources.parquet(floats.coalesce(1), folder)),
        fit(work, "float64", floats.coalesce(1)),
        tolerance);
  }

  @Test
  void theRowsTakeHalfTheMemory() {
    Dataset<Row> data = Data.frame(Data.rows(100, 50, 2, Data.Storage.DENSE), 2);
    long[] bytes =
        Stream.of("float64", "float32")
            .mapToLong(
                precision -> {
                  CollectiveLogisticRegression estimator =
                      new CollectiveLogisticRegression()
                          .setNumRanks(1)
                          .setMaxIter(1)
                          .setPrecision(precision);
                  estimator.fit(data);
                  return estimator.lastMetrics().orElseThrow().ranks().get(0).bytes(Phase.PACK);
                })
            .toArray();
    assertThat(bytes[0] - bytes[1]).isEqualTo(100L * 50 * Float.BYTES);
  }

  @Test
  void aValueThatNoFloatHoldsIsRefused() {
    Dataset<Row> data =
        Sources.parquet(Data.frame(List.of(Data.row(0, 1, 2), Data.row(1, 3, 1e39)), 1), folder);
    assertThatIllegalArgumentException()
        .isThrownBy(
            () ->
                new CollectiveLogisticRegression().setNumRanks(1).setPrecision("float32").fit(data))
        .withMessageContainingAll("1.0E39 at index 1", "`features`", "float32");
  }

  private static double[] fit(Case work, String precision, Dataset<Row> data) {
    Model<?> model =
        Fits.with(work.estimator().get(), Map.of("precision", precision, "numRanks", 2)).fit(data);
    if (model instanceof KMeansModel clusters) {
      return Arrays.stream(clusters.clusterCenters())
          .flatMapToDouble(centre -> Arrays.stream(centre.toArray()))
          .toArray();
    }
    return model instanceof PCAModel pca
        ? pca.explainedVariance().toArray()
        : Searches.coefficients(model);
  }
}
