package io.sparknccl.internal.ml;

import io.sparknccl.internal.ml.algorithms.LinearSolution;
import io.sparknccl.internal.ml.algorithms.RegressionSums;
import io.sparknccl.internal.shims.Instances;
import io.sparknccl.internal.shims.ScalaBridge;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegressionTrainingSummary;
import org.apache.spark.mllib.evaluation.RegressionMetrics;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.FloatType;
import scala.Option;
import scala.Product;
import scala.reflect.ClassTag$;

/**
 * Gives a linear regression Spark's own summary. Its constructor reads all rows at once, which can
 * take many times as long as the fit, so the ranks' sums take its place where they can.
 */
public record LinearSummary(LinearRegressionModel model, Dataset<?> data, LinearSolution solution) {
  /** Sets the model's summary. Sums of rounded features would hide what the rounding has cost. */
  public void attach(RankParams ranks) {
    solution
        .regressionSums()
        .filter(sums -> ranks.valueBytes() == Double.BYTES || hasFloats())
        .flatMap(this::of)
        .ifPresentOrElse(summary -> model.setSummary(Option.apply(summary)), this::leaveToSpark);
  }

  /** The fields are those of Spark 3.5 to 4.3 together. */
  private Optional<LinearRegressionTrainingSummary> of(RegressionSums sums) {
    LinearRegressionModel full = Summaries.withColumns(model, model.predictionCol());
    int intercepts = model.getFitIntercept() ? 1 : 0;
    long freedom = sums.rows() - model.numFeatures() - intercepts;
    double r2 = sums.r2(!model.getFitIntercept());
    Map<String, Object> fields = new HashMap<>();
    fields.put("predictions", full.transform(Summaries.rows(model, data)));
    fields.put("predictionCol", full.getPredictionCol());
    fields.put("labelCol", model.getLabelCol());
    fields.put("featuresCol", model.getFeaturesCol());
    fields.put("weightCol", Objects.requireNonNullElse(Estimators.weightColumn(model), ""));
    fields.put("privateModel", full);
    fields.put("numFeatures", model.numFeatures());
    fields.put("fitIntercept", model.getFitIntercept());
    fields.put("coefficientArray", coefficients());
    fields.put("diagInvAtWA", solution.variances());
    fields.put("objectiveHistory", solution.history());
    fields.put("totalIterations", solution.history().length - 1);
    fields.put("metrics", counting(sums.rows()));
    fields.put("explainedVariance", sums.explainedVariance());
    fields.put("meanAbsoluteError", sums.meanAbsoluteError());
    fields.put("meanSquaredError", sums.meanSquaredError());
    fields.put("rootMeanSquaredError", Math.sqrt(sums.meanSquaredError()));
    fields.put("r2", r2);
    fields.put("r2adj", 1 - (1 - r2) * (sums.rows() - intercepts) / freedom);
    fields.put("degreesOfFreedom", freedom);
    // The summary keeps the count from here on. Its metrics do not survive serialisation.
    return Instances.withFields(LinearRegressionTrainingSummary.class, fields)
        .filter(summary -> summary.numInstances() == sums.rows());
  }

  private RegressionMetrics counting(long rows) {
    RDD<Product> none =
        data.sparkSession().sparkContext().emptyRDD(ClassTag$.MODULE$.apply(Product.class));
    return new RegressionMetrics(none) {
      @Override
      public long count() {
        return rows;
      }
    };
  }

  private boolean hasFloats() {
    return data.select(model.getFeaturesCol()).schema().fields()[0].dataType()
            instanceof ArrayType array
        && array.elementType() instanceof FloatType;
  }

  private double[] coefficients() {
    return model.getFitIntercept() ? solution.coefficients() : solution.slopes().toArray();
  }

  private void leaveToSpark() {
    Summaries.reading(
        data,
        () -> {
          construct();
          return model;
        });
  }

  private void construct() {
    if (Arrays.stream(LinearRegressionModel.class.getMethods())
        .anyMatch(method -> method.getName().equals("createSummary"))) {
      // From Spark 4.1, where the constructor has other parameters.
      List<Class<?>> signature =
          List.of(Dataset.class, double[].class, double[].class, double[].class);
      ScalaBridge.call(
          model,
          "createSummary",
          signature,
          Summaries.rows(model, data),
          solution.variances(),
          solution.history(),
          coefficients());
      return;
    }
    LinearRegressionModel full = Summaries.withColumns(model, model.predictionCol());
    model.setSummary(
        Option.apply(
            new LinearRegressionTrainingSummary(
                full.transform(Summaries.rows(model, data)),
                full.getPredictionCol(),
                model.getLabelCol(),
                model.getFeaturesCol(),
                full,
                solution.variances(),
                solution.history())));
  }
}
