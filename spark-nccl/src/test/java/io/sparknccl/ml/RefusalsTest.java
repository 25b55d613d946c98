package io.sparknccl.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.ml.Estimators;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Logs;
import io.sparknccl.testing.Sessions;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.clustering.KMeans;
import org.apache.spark.ml.linalg.Matrices;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

@Contract
class RefusalsTest {
  static Stream<Arguments> badRows() {
    Vector good = Vectors.dense(1, 2);
    return Stream.of(
        Arguments.of(
            RowFactory.create(null, good, 1.0),
            "value null in column `label`: Labels MUST NOT be Null or NaN"),
        Arguments.of(RowFactory.create(Double.NaN, good, 1.0), "value NaN in column `label`"),
        Arguments.of(
            RowFactory.create(0.5, good, 1.0),
            "label 0.5 in column `label`: Labels MUST be Integers"),
        Arguments.of(
            RowFactory.create(-1.0, good, 1.0),
            "label -1.0 in column `label`: Labels MUST be in [0, "),
        Arguments.of(RowFactory.create(1e9, good, 1.0), "1000000001 classes"),
        Arguments.of(
            RowFactory.create(1.0, good, -2.0),
            "weight -2.0 in column `weight`: Weights MUST NOT be Negative"),
        Arguments.of(RowFactory.create(1.0, good, null), "value null in column `weight`"),
        Arguments.of(
            RowFactory.create(1.0, null, 1.0),
            "value null in column `features`: Vectors MUST NOT be Null"),
        Arguments.of(
            Data.row(1, 1, Double.NaN),
            "value NaN at index 1 in column `features`: Vector values MUST NOT be NaN"),
        Arguments.of(
            RowFactory.create(1.0, Vectors.sparse(2, new int[] {1}, new double[] {-1 / 0.0}), 0.0),
            "value -Infinity at index 1 in column `features`"),
        Arguments.of(Data.row(1, 1, 2, 3), "size 3 in column `features`: another has size 2"));
  }

  @ParameterizedTest(name = "{1}")
  @MethodSource("badRows")
  void aBadRowIsNamedWithItsColumnAndValue(Row bad, String message) {
    for (int partitions : new int[] {1, 3}) {
      Dataset<Row> data =
          Data.frame(List.of(Data.row(0, 1, 1), Data.row(1, 2, 0), bad), partitions);
      assertThatThrownBy(
              () ->
                  new CollectiveLogisticRegression()
                      .setWeightCol("weight")
                      .setNumRanks(2)
                      .fit(data))
          .isInstanceOf(IllegalArgumentException.class)
          .hasMessageContaining(message)
          .hasMessageNotContaining("\n");
    }
  }

  @Test
  void aNullInAnArrayIsNamed() {
    Dataset<Row> data =
        Sessions.contract().range(3).selectExpr("array(1d, nullif(double(id), 2d)) features");
    assertThatThrownBy(() -> new CollectiveKMeans().fit(data))
        .hasMessageContaining("value null at index 1 in column `features`");
  }

  @Test
  void dataThatCannotGiveAModelIsRefused() {
    Dataset<Row> three = Data.frame(Data.rows(30, 2, 3, Data.Storage.DENSE), 2);
    assertThatThrownBy(() -> new CollectiveKMeans().fit(three.filter("false")))
        .hasMessageContaining("no rows");
    assertThatThrownBy(
            () ->
                new CollectiveLinearRegression()
                    .setWeightCol("weight")
                    .fit(three.filter("weight = 0")))
        .hasMessageContaining("weight is above 0");
    assertThatThrownBy(() -> new CollectiveLogisticRegression().setFamily("binomial").fit(three))
        .hasMessageContaining("label 2 in column `label`: the binomial");
    assertThatThrownBy(
            () -> new CollectiveLogisticRegression().setThresholds(new double[] {1, 1}).fit(three))
        .hasMessageContaining("2 for 3 classes");
    assertThatThrownBy(
            () ->
                new CollectiveLinearRegression()
                    .setSolver("normal")
                    .fit(Data.frame(List.of(Data.row(1, new double[4097])), 1)))
        .hasMessageContaining("at most 4096");
    assertThatThrownBy(
            () ->
                new CollectiveLinearRegression()
                    .fit(Data.frame(List.of(Data.row(1, 1e200), Data.row(2, -1e200)), 1)))
        .hasMessageContaining("feature 0 overflow");
  }

  @Test
  void aParameterOfALaterSparkIsRefusedByName() {
    KMeans later = new KMeans().setK(3);
    assertThatThrownBy(() -> Estimators.refuseOthers(later))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageStartingWith("Cannot fit with k = 3");
  }

  static Stream<Arguments> badForOneEstimator() {
    return Stream.of(
        Arguments.of(
            new CollectiveLinearSVC(),
            Data.row(2, 1),
            "label 2.0 in column `label`: Labels MUST be in {0, 1}"),
        Arguments.of(
            new CollectiveLinearSVC(), Data.row(0, 2), "only supports binary classification"),
        Arguments.of(
            new CollectiveLinearRegression(),
            Data.row(1 / 0.0, 2),
            "Infinity in column `label`: Labels MUST NOT be Infinity"),
        Arguments.of(
            new CollectiveKMeans().setDistanceMeasure("cosine"),
            Data.row(0, 0),
            "`features`: Cosine distance is not defined"),
        Arguments.of(
            new CollectivePCA().setInputCol("features").setK(2),
            Data.row(0, 2),
            "size 1 must be no less than k=2"),
        Arguments.of(
            new CollectiveGeneralizedLinearRegression().setFamily("poisson"),
            Data.row(-1, 2),
            "label -1.0 in column `label`: The response variable of Poisson"),
        Arguments.of(
            new CollectiveGeneralizedLinearRegression().setLink("log"),
            Data.row(1, 2),
            "label 0.0 in column `label`: the log link"),
        Arguments.of(
            new CollectiveGeneralizedLinearRegression().setOffsetCol("weight"),
            RowFactory.create(1.0, Vectors.dense(new double[1]), null),
            "null in column `weight`: Offsets MUST NOT be Null"),
        Arguments.of(
            new CollectiveLogisticRegression().setLowerBoundsOnCoefficients(Matrices.zeros(1, 2)),
            Data.row(1, 2),
            "lowerBoundsOnCoefficients must be compatible with (1, 1)"),
        Arguments.of(
            new CollectiveLogisticRegression()
                .setLowerBoundsOnIntercepts(Vectors.dense(new double[] {1}))
                .setUpperBoundsOnIntercepts(Vectors.zeros(1)),
            Data.row(1, 2),
            "bounds 1.0 and 0.0"));
  }

  @ParameterizedTest(name = "{2}")
  @MethodSource("badForOneEstimator")
  void whatOneEstimatorCannotTakeIsNamed(Estimator<?> estimator, Row second, String message) {
    Dataset<Row> data = Data.frame(List.of(Data.row(0, 1), second), 2);
    assertThatThrownBy(() -> Fits.with(estimator, Map.of("numRanks", 2)).fit(data))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining(message);
  }

  @Test
  void dataTooLargeIsRefusedWithARankCountThatDoes() {
    SparkSession spark = Sessions.contract();
    Dataset<Row> data =
        spark
            .range(0, 24_000, 1, 48)
            .selectExpr("id % 2 label", "array_repeat(double(id % 7), 100) features");
    CollectiveLogisticRegression estimator = new CollectiveLogisticRegression().setMaxIter(1);
    spark.conf().set("spark.nccl.ml.memoryPerRank", "8m");
    try {
      assertThatThrownBy(() -> estimator.setNumRanks(1).fit(data))
          .isInstanceOf(CollectiveException.class)
          .hasMessageContainingAll("rank 0 needs 19.5 MiB", "has 8.0 MiB", "Use 3 ranks");
      assertThat(estimator.setNumRanks(3).fit(data).numFeatures()).isEqualTo(100);
    } finally {
      spark.conf().unset("spark.nccl.ml.memoryPerRank");
    }
  }

  @Test
  void aStrayLabelIsNamedInAWarning() {
    List<Row> rows = List.of(Data.row(0, 1), Data.row(1, 2), Data.row(20_000, 3));
    CollectiveLogisticRegression estimator =
        new CollectiveLogisticRegression().setMaxIter(1).setNumRanks(2);
    assertThat(Logs.warningsOf(() -> estimator.fit(Data.frame(rows, 2))))
        .singleElement()
        .asString()
        .contains("largest label is 20000", "20001 classes", "only 3");
    assertThat(Logs.warningsOf(() -> estimator.fit(Data.frame(rows.subList(0, 2), 2)))).isEmpty();
  }

  /** Without an intercept, two features that are far from zero are nearly the same to L-BFGS. */
  @Test
  void aFitWhoseLineSearchFailsWarns() {
    List<Row> rows =
        Data.change(
            Data.rows(50, 2, 0, Data.Storage.DENSE), x -> new double[] {x[0] + 1e12, x[1] + 1e12});
    Map<String, Object> parameters = Map.of("solver", "l-bfgs", "fitIntercept", false);
    assertThat(Logs.warningsOf(() -> Fits.ours(false, parameters, Data.frame(rows, 2), 2)))
        .singleElement()
        .asString()
        .contains("linear regression: the line search failed");
  }
}
