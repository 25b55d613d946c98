package io.sparknccl.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Sessions;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.commons.lang3.SerializationUtils;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.classification.BinaryClassificationSummary;
import org.apache.spark.ml.classification.ClassificationSummary;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.util.HasTrainingSummary;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.LongAccumulator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** A classifier's summary, beside Spark's own evaluation of the same model. */
@Contract
class ClassifierSummaryTest {
  static Stream<Arguments> classifiers() {
    return Stream.of(
            Arguments.of(new CollectiveLogisticRegression(), 2, Map.of("weightCol", "weight")),
            Arguments.of(new CollectiveLogisticRegression(), 3, Map.of()),
            Arguments.of(new CollectiveLinearSVC(), 2, Map.of("threshold", 0.3)))
        .limit(Sessions.QUICK ? 1 : 3);
  }

  /** Spark merges this many scores into bins, whose edges only in one partition are not random. */
  @ParameterizedTest
  @MethodSource("classifiers")
  void itsNumbersAreSparksAndTakeOneQuery(
      Estimator<?> estimator, int classes, Map<String, Object> parameters) {
    List<Row> rows = Data.rows(2500, 3, classes, Data.Storage.MIXED);
    LongAccumulator read = Sessions.contract().sparkContext().longAccumulator();
    Dataset<Row> shuffled = Data.counted(Data.frame(rows, 2), read).repartition(1);
    Fits.with(estimator, Map.of("numRanks", 2, "maxIter", 5));
    Model<?> model = Fits.fit(estimator, parameters, shuffled);
    assertThat(((HasTrainingSummary<?>) SerializationUtils.clone(model)).hasSummary()).isTrue();
    // The shuffle runs for the fit, and for the summary.
    assertThat(read.value()).isEqualTo(2L * rows.size());

    ClassificationSummary actual =
        (ClassificationSummary) ((HasTrainingSummary<?>) model).summary();
    ClassificationSummary expected =
        (ClassificationSummary)
            ScalaBridge.call(model, "evaluate", List.of(Dataset.class), shuffled);
    assertThat(actual.fMeasureByLabel()).containsExactly(expected.fMeasureByLabel(), within(1e-12));
    assertThat(actual.predictions().schema()).isEqualTo(expected.predictions().schema());
    if (classes == 2) {
      BinaryClassificationSummary ours = (BinaryClassificationSummary) actual;
      BinaryClassificationSummary sparks = (BinaryClassificationSummary) expected;
      assertThat(ours.areaUnderROC()).isCloseTo(sparks.areaUnderROC(), within(1e-12));
      assertThat(ours.roc().count()).isEqualTo(sparks.roc().count()).isLessThan(rows.size());
    }
  }

  @Test
  void itLeavesOutRowsThatAreWrittenAfterTheFit(@TempDir Path folder) {
    SparkSession spark = Sessions.contract();
    List<Row> rows = Data.rows(200, 3, 2, Data.Storage.DENSE);
    Data.frame(rows, 2).write().option("path", folder.resolve("t").toString()).saveAsTable("grows");
    try {
      LogisticRegressionModel model =
          new CollectiveLogisticRegression().setMaxIter(5).fit(spark.table("grows"));
      Data.frame(Data.relabel(rows, label -> 1 - label), 2).write().insertInto("grows");
      assertThat(model.summary().accuracy())
          .isEqualTo(model.evaluate(Data.frame(rows, 2)).accuracy())
          .isNotEqualTo(0.5);
    } finally {
      spark.sql("DROP TABLE grows");
    }
  }
}
