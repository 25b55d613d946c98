package io.sparknccl.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Sessions;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.commons.lang3.SerializationUtils;
import org.apache.spark.ml.evaluation.RegressionEvaluator;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegressionSummary;
import org.apache.spark.ml.tuning.CrossValidatorModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.util.LongAccumulator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The summary that the ranks compute, beside Spark's own evaluation of the same model. */
@Contract
class LinearSummaryTest {
  private static final List<Row> ROWS = Data.rows(200, 3, 0, Data.Storage.MIXED);

  static Stream<Map<String, Object>> settings() {
    return Stream.of(
        Map.of(),
        Map.of("weightCol", "weight", "fitIntercept", false),
        Map.of("weightCol", "weight", "solver", "l-bfgs", "maxIter", 4),
        Map.of("weightCol", "weight", "loss", "huber", "maxIter", 4));
  }

  @ParameterizedTest
  @MethodSource("settings")
  void itsNumbersAreSparksAndTheRowsAreReadOnce(Map<String, Object> parameters) {
    LongAccumulator read = Sessions.contract().sparkContext().longAccumulator();
    Dataset<Row> counted = Data.counted(Data.frame(ROWS, 2), read);
    LinearRegressionModel model = (LinearRegressionModel) Fits.ours(false, parameters, counted, 3);
    LinearRegressionSummary copy = SerializationUtils.clone(model).summary();
    assertThat(read.value()).isEqualTo(ROWS.size());
    assertSparks(model, counted);
    assertThat(numbers(copy)).containsExactly(numbers(model.summary()));
    assertThat(model.summary().totalIterations()).isEqualTo(Fits.history(model).length - 1);
    assertThat(model.summary().devianceResiduals())
        .containsExactly(model.evaluate(counted).devianceResiduals());
  }

  @Test
  void offsetsAreCountedFromEverySource(@TempDir Path folder) {
    List<Row> far =
        Data.relabel(Data.change(ROWS, x -> new double[] {x[0] + 1e3, x[1]}), y -> y + 1e2);
    Fits.everyWay(
        far,
        folder,
        (data, ranks) ->
            assertSparks(
                (LinearRegressionModel)
                    Fits.ours(false, Map.of("weightCol", "weight"), data, ranks),
                data));
  }

  @Test
  void aFarLabelCostsNoDigits() {
    List<Row> near = Data.relabel(ROWS, y -> Math.rint(y * 64) / 64);
    Dataset<Row> far = Data.frame(Data.relabel(near, y -> y + 1e9), 2);
    LinearRegressionSummary actual =
        ((LinearRegressionModel) Fits.ours(false, Map.of(), far, 3)).summary();
    LinearRegressionSummary expected =
        ((LinearRegressionModel) Fits.mllib(false, Map.of(), near)).summary();
    assertThat(actual.explainedVariance())
        .isCloseTo(expected.explainedVariance(), withinPercentage(1e-4));
    assertThat(actual.r2()).isCloseTo(expected.r2(), withinPercentage(1e-4));
  }

  @Test
  void eachModelOfASearchHasThatOfItsOwnRows() {
    Dataset<Row> data = Searches.folded(ROWS);
    CollectiveCrossValidator tuner =
        Searches.ours(
            new CollectiveLinearRegression().setWeightCol("weight").setNumRanks(3),
            List.of(Map.of("regParam", 0.1), Map.of("regParam", 1.0)),
            new RegressionEvaluator());
    CrossValidatorModel found = Searches.run(tuner.setCollectSubModels(true), data);
    assertSparks((LinearRegressionModel) found.bestModel(), data);
    assertSparks((LinearRegressionModel) found.subModels()[0][1], data.where("fold != 0"));
    assertSparks((LinearRegressionModel) found.subModels()[2][0], data.where("fold != 2"));
  }

  @Test
  void roundingToFloatsHidesNoError() {
    Dataset<Row> far = Data.frame(Data.change(ROWS, x -> new double[] {x[0] + 1e7, x[1]}), 2);
    assertSparks(new CollectiveLinearRegression().setPrecision("float32").fit(far), far);
  }

  @Test
  void aConstantLabelHasNoR2() {
    Dataset<Row> flat = Data.frame(Data.relabel(ROWS, y -> 0.1), 2);
    assertThat(new CollectiveLinearRegression().fit(flat).summary().r2()).isNaN();
  }

  private static void assertSparks(LinearRegressionModel model, Dataset<Row> data) {
    double[] actual = numbers(model.summary());
    double[] expected = numbers(model.evaluate(data));
    for (int i = 0; i < actual.length; i++) {
      assertThat(actual[i]).as("number %d", i).isCloseTo(expected[i], withinPercentage(1e-7));
    }
  }

  private static double[] numbers(LinearRegressionSummary summary) {
    return new double[] {
      (double) summary.numInstances(),
      (double) summary.degreesOfFreedom(),
      summary.explainedVariance(),
      summary.meanAbsoluteError(),
      summary.meanSquaredError(),
      summary.rootMeanSquaredError(),
      summary.r2(),
      summary.r2adj()
    };
  }
}
