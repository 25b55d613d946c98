package io.sparknccl.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Sessions;
import io.sparknccl.testing.Sources;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.Stream;
import org.apache.spark.ml.functions;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** A fit finds the same model from every source. */
@Contract
class FitSourcesTest {
  private final SparkCollectives group = Sessions.group(Sessions.contract(), 2);

  @TempDir Path folder;

  @ParameterizedTest
  @EnumSource(Data.Storage.class)
  void everyEstimatorTakesFilesAndTheCache(Data.Storage storage) {
    Dataset<Row> files = Sources.parquet(Data.frame(Data.rows(300, 6, 3, storage), 3), folder);
    Dataset<Row> table = group.cache(files);
    double[] expected =
        fitAll(files.sparkSession().createDataFrame(files.rdd(), files.schema()), "rows");
    Fits.assertClose(fitAll(table, "cache"), expected, 1e-9);
    if (Sessions.ON_GPU) {
      Fits.assertClose(fitAll(files, "files"), expected, 1e-9);
    }
    group.uncache(table);
  }

  @Test
  void arraysOfFloatsAndWholeLabelsWorkAndOtherRanksSayWhyTheyReload() {
    Dataset<Row> rows =
        Data.frame(Data.rows(100, 3, 2, Data.Storage.DENSE), 2)
            .withColumn(
                "features",
                functions.vector_to_array(
                    org.apache.spark.sql.functions.col("features"), "float32"))
            .selectExpr("features", "int(label) label");
    Dataset<Row> table = group.cache(rows);
    CollectiveLogisticRegression estimator =
        new CollectiveLogisticRegression().setMaxIter(3).setNumRanks(1);
    double[] expected = Fits.slopes(estimator.fit(rows));
    Fits.assertClose(Fits.slopes(estimator.fit(table)), expected, 1e-9);
    Sources.assertTook("cache", estimator.lastMetrics().orElseThrow());
    assertThat(estimator.lastMetrics().orElseThrow().sourceReason()).contains("cached for 2 ranks");
    group.uncache(table);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "array(1d, if(id = 7, double('nan'), id))|id % 2|value NaN at index 1",
        "array(1d, if(id = 7, null, double(id)))|id % 2|value null at index 1",
        "if(id = 7, null, array(double(id)))|id % 2|Vectors MUST NOT be Null",
        "array_repeat(1d, if(id = 7, 3, 2))|id % 2|another has size",
        "array(double(id))|id / 2|Labels MUST be Integers"
      })
  void badRowsInFilesGetTheirUsualMessage(String features, String label, String message) {
    Dataset<Row> files =
        Sources.parquet(
            Sessions.contract()
                .range(0, 8, 1, 2)
                .selectExpr(features + " features", label + " label"),
            folder);
    assertThatThrownBy(() -> new CollectiveLogisticRegression().setNumRanks(2).fit(files))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining(message);
  }

  private static double[] fitAll(Dataset<Row> data, String source) {
    CollectiveLogisticRegression logistic =
        new CollectiveLogisticRegression().setWeightCol("weight").setMaxIter(3).setNumRanks(2);
    CollectiveLinearRegression linear =
        new CollectiveLinearRegression().setRegParam(0.1).setNumRanks(2);
    CollectiveKMeans kMeans =
        new CollectiveKMeans().setK(3).setMaxIter(2).setWeightCol("weight").setNumRanks(2);
    double[] all =
        Stream.of(
                Fits.slopes(logistic.fit(data)),
                Fits.slopes(linear.fit(data)),
                kMeans.fit(data).clusterCenters()[0].toArray())
            .flatMapToDouble(Arrays::stream)
            .toArray();
    Stream.of(logistic.lastMetrics(), linear.lastMetrics(), kMeans.lastMetrics())
        .forEach(metrics -> Sources.assertTook(source, metrics.orElseThrow()));
    return all;
  }
}
