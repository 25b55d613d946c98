package io.sparknccl.internal.ml;

import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.lit;

import io.sparknccl.internal.shims.Instances;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.ml.classification.BinaryLogisticRegressionTrainingSummaryImpl;
import org.apache.spark.ml.classification.ClassificationModel;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.classification.LinearSVCTrainingSummaryImpl;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.classification.LogisticRegressionTrainingSummary;
import org.apache.spark.ml.classification.LogisticRegressionTrainingSummaryImpl;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.mllib.evaluation.BinaryClassificationMetrics;
import org.apache.spark.mllib.evaluation.MulticlassMetrics;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import scala.Option;
import scala.Product;
import scala.Tuple3;

/**
 * Gives a classifier MLlib's training summary. Planning a query runs its input's shuffles and
 * broadcasts, so this plans one where MLlib's constructors plan two. It cannot wait until the
 * summary is read, since the plan would then take in files that were written after the fit.
 */
public final class ClassifierSummary {
  /** As in MLlib's summaries. */
  private static final int BINS = 1000;

  private static final int PREDICTION = 2;
  private static final int SCORE = 3;

  private final ClassificationModel<?, ?> model;
  private final String scores;
  private final double[] history;
  private final String weights;
  private final Dataset<Row> predictions;

  /**
   * @param model writes its predictions, and its scores in the column of that name
   */
  private ClassifierSummary(
      ClassificationModel<?, ?> model, String scores, Dataset<?> data, double[] history) {
    this.model = model;
    this.scores = scores;
    this.history = history;
    // A summary weighs rows equally unless a field has exactly the name that it is given.
    String given = Estimators.weightColumn(model);
    boolean exact = given != null && List.of(data.columns()).contains(given);
    this.weights = given != null && exact ? given : "weight_" + UUID.randomUUID();
    Dataset<?> rows = Summaries.rows(model, data);
    this.predictions =
        model.transform(
            given == null || exact ? rows : rows.withColumn(weights, col(given).cast("double")));
  }

  public static void attach(LogisticRegressionModel model, Dataset<?> data, double[] history) {
    LogisticRegressionModel full =
        Summaries.withColumns(model, model.probabilityCol(), model.predictionCol());
    ClassifierSummary summary =
        new ClassifierSummary(full, full.getProbabilityCol(), data, history);
    model.setSummary(
        Option.apply(model.numClasses() <= 2 ? summary.binary() : summary.multinomial()));
  }

  public static void attach(LinearSVCModel model, Dataset<?> data, double[] history) {
    LinearSVCModel full =
        Summaries.withColumns(model, model.rawPredictionCol(), model.predictionCol());
    model.setSummary(
        Option.apply(new ClassifierSummary(full, full.getRawPredictionCol(), data, history).svc()));
  }

  private LogisticRegressionTrainingSummary binary() {
    return withOneQuery(BinaryLogisticRegressionTrainingSummaryImpl.class)
        .orElseGet(
            () ->
                new BinaryLogisticRegressionTrainingSummaryImpl(
                    predictions,
                    scores,
                    model.getPredictionCol(),
                    model.getLabelCol(),
                    model.getFeaturesCol(),
                    weights,
                    history));
  }

  private LogisticRegressionTrainingSummary multinomial() {
    return withOneQuery(LogisticRegressionTrainingSummaryImpl.class)
        .orElseGet(
            () ->
                new LogisticRegressionTrainingSummaryImpl(
                    predictions,
                    scores,
                    model.getPredictionCol(),
                    model.getLabelCol(),
                    model.getFeaturesCol(),
                    weights,
                    history));
  }

  private LinearSVCTrainingSummaryImpl svc() {
    return withOneQuery(LinearSVCTrainingSummaryImpl.class)
        .orElseGet(
            () ->
                new LinearSVCTrainingSummaryImpl(
                    predictions,
                    scores,
                    model.getPredictionCol(),
                    model.getLabelCol(),
                    weights,
                    history));
  }

  /**
   * Returns nothing on a version of Spark whose summary has fields other than those of 3.5 to 4.3.
   */
  private <T> Optional<T> withOneQuery(Class<T> type) {
    Map<String, Object> fields = new HashMap<>();
    fields.put("predictions", predictions);
    fields.put("sparkSession", predictions.sparkSession());
    fields.put("probabilityCol", scores);
    fields.put("scoreCol", scores);
    fields.put("predictionCol", model.getPredictionCol());
    fields.put("labelCol", model.getLabelCol());
    fields.put("featuresCol", model.getFeaturesCol());
    fields.put("weightCol", weights);
    fields.put("objectiveHistory", history);
    JavaRDD<Row> rows = Summaries.reading(predictions, numbers()::javaRDD);
    fields.put("multiclassMetrics", new MulticlassMetrics(labelled(rows, PREDICTION)));
    fields.put("binaryMetrics", new BinaryClassificationMetrics(labelled(rows, SCORE), BINS));
    return Instances.withFields(type, fields);
  }

  private Dataset<Row> numbers() {
    return predictions.select(
        col(model.getLabelCol()).cast("double"),
        List.of(predictions.columns()).contains(weights) ? col(weights).cast("double") : lit(1.0),
        col(model.getPredictionCol()),
        model.numClasses() <= 2 ? col(scores) : lit(null));
  }

  /** Returns each row's prediction or score, with its label and its weight. */
  private static RDD<Product> labelled(JavaRDD<Row> numbers, int column) {
    return numbers
        .<Product>map(
            row ->
                new Tuple3<>(
                    row.get(column) instanceof Vector both ? both.apply(1) : row.getDouble(column),
                    row.getDouble(0),
                    row.getDouble(1)))
        .rdd();
  }
}
