package io.sparknccl.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparknccl.testing.Sessions;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.commons.lang3.ArrayUtils;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.evaluation.BinaryClassificationEvaluator;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionModel;
import org.apache.spark.ml.tuning.CrossValidator;
import org.apache.spark.ml.tuning.CrossValidatorModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;

/** Builds searches, and compares them with Spark's. */
final class Searches {
  private Searches() {}

  /**
   * Adds the columns {@code fold}, of 3, and {@code importance}. There are two partitions, so a
   * third rank has no rows.
   */
  static Dataset<Row> folded(List<Row> rows) {
    List<Row> wider =
        IntStream.range(0, rows.size())
            .mapToObj(
                i ->
                    RowFactory.create(
                        rows.get(i).get(0),
                        rows.get(i).get(1),
                        rows.get(i).get(2),
                        i % 7 % 3,
                        i % 4 * 0.75))
            .toList();
    SparkSession spark = Sessions.contract();
    return spark.createDataFrame(
        JavaSparkContext.fromSparkContext(spark.sparkContext()).parallelize(wider, 2),
        Data.SCHEMA.add("fold", "int").add("importance", "double"));
  }

  static ParamMap[] grid(Params estimator, List<Map<String, Object>> settings) {
    return settings.stream()
        .map(
            setting -> {
              ParamMap map = new ParamMap();
              setting.forEach((name, value) -> map.put(estimator.getParam(name), value));
              return map;
            })
        .toArray(ParamMap[]::new);
  }

  static CollectiveCrossValidator ours(
      Estimator<?> estimator, List<Map<String, Object>> settings, Evaluator evaluator) {
    return ours(estimator, grid(estimator, settings), evaluator);
  }

  static CollectiveCrossValidator ours(
      Estimator<?> estimator, ParamMap[] grid, Evaluator evaluator) {
    return new CollectiveCrossValidator()
        .setEstimator(estimator)
        .setEstimatorParamMaps(grid)
        .setEvaluator(evaluator)
        .setFoldCol("fold");
  }

  static CrossValidator sparks(Estimator<?> estimator, ParamMap[] grid, Evaluator evaluator) {
    return new CrossValidator()
        .setEstimator(estimator)
        .setEstimatorParamMaps(grid)
        .setEvaluator(evaluator)
        .setFoldCol("fold");
  }

  /** Runs a search, which the ranks must have scored. */
  static CrossValidatorModel run(CollectiveCrossValidator tuner, Dataset<Row> data) {
    CrossValidatorModel model = tuner.fit(data);
    assertThat(tuner.lastMetrics()).isPresent();
    return model;
  }

  /** Returns our result, having checked it against that of Spark's tuner over another estimator. */
  static CrossValidatorModel compare(
      Estimator<?> ours,
      Estimator<?> sparks,
      List<Map<String, Object>> settings,
      Evaluator evaluator,
      Dataset<Row> data) {
    CrossValidatorModel actual = run(ours(ours, settings, evaluator), data);
    CrossValidatorModel expected = sparks(sparks, grid(sparks, settings), evaluator).fit(data);
    assertThat(actual.avgMetrics()).containsExactly(expected.avgMetrics(), within(1e-6));
    assertThat(actual.bestModel().getClass()).isEqualTo(expected.bestModel().getClass());
    Fits.assertClose(coefficients(actual.bestModel()), coefficients(expected.bestModel()), 1e-5);
    return actual;
  }

  static double[] coefficients(Model<?> model) {
    return model instanceof GeneralizedLinearRegressionModel glm
        ? ArrayUtils.add(glm.coefficients().toArray(), glm.intercept())
        : Fits.all(model);
  }

  static BinaryClassificationEvaluator exactArea() {
    return new BinaryClassificationEvaluator().setNumBins(0);
  }
}
