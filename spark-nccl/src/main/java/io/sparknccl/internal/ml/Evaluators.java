package io.sparknccl.internal.ml;

import io.sparknccl.internal.ml.search.ClassMetric;
import io.sparknccl.internal.ml.search.CurveMetric;
import io.sparknccl.internal.ml.search.Metric;
import io.sparknccl.internal.ml.search.Predictor;
import io.sparknccl.internal.ml.search.RegressionMetric;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.spark.ml.classification.Classifier;
import org.apache.spark.ml.evaluation.BinaryClassificationEvaluator;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.evaluation.MulticlassClassificationEvaluator;
import org.apache.spark.ml.evaluation.RegressionEvaluator;
import org.apache.spark.ml.param.Params;

/** Says which of the ranks' metrics one of Spark's evaluators computes. */
final class Evaluators {
  private Evaluators() {}

  /**
   * Returns nothing unless it is exactly one of Spark's three, and reads the estimator's label and
   * what its model writes.
   */
  static Optional<Metric> metricOf(Evaluator evaluator, Params estimator) {
    // A subclass may compute anything.
    if (!Set.of(
                RegressionEvaluator.class,
                BinaryClassificationEvaluator.class,
                MulticlassClassificationEvaluator.class)
            .contains(evaluator.getClass())
        || !reads(evaluator, "labelCol", estimator, "labelCol")) {
      return Optional.empty();
    }
    String name = (String) evaluator.getOrDefault(evaluator.getParam("metricName"));
    if (evaluator instanceof RegressionEvaluator regression) {
      return when(
          RegressionMetric.NAMES.contains(name)
              && reads(evaluator, "predictionCol", estimator, "predictionCol"),
          new RegressionMetric(name, regression.getThroughOrigin()));
    } else if (evaluator instanceof MulticlassClassificationEvaluator classes) {
      String column = name.equals("logLoss") ? "probabilityCol" : "predictionCol";
      return when(
          ClassMetric.NAMES.contains(name)
              && estimator instanceof Classifier
              && reads(evaluator, column, estimator, column),
          new ClassMetric(name, classes.getMetricLabel(), classes.getBeta(), classes.getEps()));
    }
    return Map.of(
            "rawPredictionCol",
            Predictor.Output.RAW,
            "probabilityCol",
            Predictor.Output.PROBABILITY,
            "predictionCol",
            Predictor.Output.PREDICTION)
        .entrySet()
        .stream()
        .filter(
            written ->
                CurveMetric.NAMES.contains(name)
                    && reads(evaluator, "rawPredictionCol", estimator, written.getKey()))
        .findAny()
        .map(written -> new CurveMetric(name.equals("areaUnderROC"), written.getValue()));
  }

  private static Optional<Metric> when(boolean fits, Metric metric) {
    return fits ? Optional.of(metric) : Optional.empty();
  }

  private static boolean reads(Evaluator evaluator, String own, Params estimator, String others) {
    String column = Estimators.column(evaluator, own);
    return column != null
        && estimator.hasParam(others)
        && column.equals(Estimators.column(estimator, others));
  }
}
