package io.sparknccl.internal.ml;

import io.sparknccl.internal.ml.algorithms.GlmTrainer;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.stage.storage.Jobs;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import org.apache.commons.lang3.StringUtils;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.classification.BinaryLogisticRegressionTrainingSummaryImpl;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.classification.LinearSVCTrainingSummaryImpl;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.classification.LogisticRegressionTrainingSummary;
import org.apache.spark.ml.classification.LogisticRegressionTrainingSummaryImpl;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.clustering.KMeansSummary;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegressionTrainingSummary;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import scala.Option;

/** Gives models their training summaries. This is the one adapter for Spark's versions of those. */
public final class Summaries {
  private Summaries() {}

  public static void attach(LogisticRegressionModel model, Dataset<?> data, double[] history) {
    LogisticRegressionModel full =
        withColumns(model, model.probabilityCol(), model.predictionCol());
    Dataset<Row> predictions = full.transform(Estimators.withVectors(data, model.getFeaturesCol()));
    String weights = weightsOf(model);
    LogisticRegressionTrainingSummary summary =
        model.numClasses() <= 2
            ? new BinaryLogisticRegressionTrainingSummaryImpl(
                predictions,
                full.getProbabilityCol(),
                full.getPredictionCol(),
                model.getLabelCol(),
                model.getFeaturesCol(),
                weights,
                history)
            : new LogisticRegressionTrainingSummaryImpl(
                predictions,
                full.getProbabilityCol(),
                full.getPredictionCol(),
                model.getLabelCol(),
                model.getFeaturesCol(),
                weights,
                history);
    model.setSummary(Option.apply(summary));
  }

  /**
   * Spark's constructor computes this summary's metrics at once, in a job of its own.
   *
   * @param variances as MLlib's diagInvAtWA
   * @param coefficients with the intercept last, if the model fits one
   */
  public static void attach(
      LinearRegressionModel model,
      Dataset<?> data,
      double[] history,
      double[] variances,
      double[] coefficients) {
    try {
      Jobs.cancelOnFailure(
          data.sparkSession().sparkContext(),
          () -> {
            summarize(
                model,
                Estimators.withVectors(data, model.getFeaturesCol()),
                history,
                variances,
                coefficients);
            return model;
          });
    } catch (Exception e) {
      throw Jobs.unreadable(e);
    }
  }

  private static void summarize(
      LinearRegressionModel model,
      Dataset<?> vectors,
      double[] history,
      double[] variances,
      double[] coefficients) {
    if (Arrays.stream(LinearRegressionModel.class.getMethods())
        .anyMatch(method -> method.getName().equals("createSummary"))) {
      // From Spark 4.1, where the constructor has other parameters.
      List<Class<?>> signature =
          List.of(Dataset.class, double[].class, double[].class, double[].class);
      ScalaBridge.call(
          model, "createSummary", signature, vectors, variances, history, coefficients);
      return;
    }
    LinearRegressionModel full = withColumns(model, model.predictionCol());
    model.setSummary(
        Option.apply(
            new LinearRegressionTrainingSummary(
                full.transform(vectors),
                full.getPredictionCol(),
                model.getLabelCol(),
                model.getFeaturesCol(),
                full,
                variances,
                history)));
  }

  public static void attach(LinearSVCModel model, Dataset<?> data, double[] history) {
    LinearSVCModel full = withColumns(model, model.rawPredictionCol(), model.predictionCol());
    model.setSummary(
        Option.apply(
            new LinearSVCTrainingSummaryImpl(
                full.transform(Estimators.withVectors(data, model.getFeaturesCol())),
                full.getRawPredictionCol(),
                full.getPredictionCol(),
                model.getLabelCol(),
                weightsOf(model),
                history)));
  }

  public static void attach(
      GeneralizedLinearRegressionModel model, Dataset<?> data, GlmTrainer.Fitted fitted) {
    model.setSummary(
        Option.apply(
            new GlmSummary(Estimators.withVectors(data, model.getFeaturesCol()), model, fitted)));
  }

  public static void attach(KMeansModel model, Dataset<?> data, int iterations, double cost) {
    model.setSummary(
        Option.apply(
            new KMeansSummary(
                model.transform(Estimators.withVectors(data, model.getFeaturesCol())),
                model.getPredictionCol(),
                model.getFeaturesCol(),
                model.getK(),
                iterations,
                cost)));
  }

  /** A summary weighs rows equally if it finds no column of that name. */
  private static String weightsOf(Model<?> model) {
    return Objects.requireNonNullElse(Estimators.weightColumn(model), "no weights " + model.uid());
  }

  /** Returns a copy that writes the output columns that the user has turned off. */
  @SafeVarargs
  private static <M extends Model<M>> M withColumns(M model, Param<String>... columns) {
    ParamMap names = new ParamMap();
    for (Param<String> column : columns) {
      if (model.getOrDefault(column).isEmpty()) {
        names.put(column, StringUtils.removeEnd(column.name(), "Col") + "_" + UUID.randomUUID());
      }
    }
    return model.copy(names);
  }
}
