package io.sparknccl.cli;

import io.sparknccl.CallMetrics;
import io.sparknccl.ml.CollectiveKMeans;
import io.sparknccl.ml.CollectiveLinearRegression;
import io.sparknccl.ml.CollectiveLogisticRegression;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.classification.LogisticRegressionTrainingSummary;
import org.apache.spark.ml.clustering.KMeans;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegressionTrainingSummary;

/** The three estimators, MLlib's and ours, and what their models report. */
public enum ModelKind {
  LOGISTIC,
  LINEAR,
  KMEANS;

  public Estimator<?> mllib() {
    return switch (this) {
      case LOGISTIC -> new LogisticRegression();
      case LINEAR -> new LinearRegression();
      case KMEANS -> new KMeans();
    };
  }

  public Estimator<?> collective(int ranks, String backend) {
    return switch (this) {
      case LOGISTIC -> new CollectiveLogisticRegression().setNumRanks(ranks).setBackend(backend);
      case LINEAR -> new CollectiveLinearRegression().setNumRanks(ranks).setBackend(backend);
      case KMEANS -> new CollectiveKMeans().setNumRanks(ranks).setBackend(backend);
    };
  }

  /** The metrics of an estimator from {@link #collective}, once it has fitted. */
  public CallMetrics metrics(Estimator<?> estimator) {
    Optional<CallMetrics> metrics =
        switch (this) {
          case LOGISTIC -> ((CollectiveLogisticRegression) estimator).lastMetrics();
          case LINEAR -> ((CollectiveLinearRegression) estimator).lastMetrics();
          case KMEANS -> ((CollectiveKMeans) estimator).lastMetrics();
        };
    return metrics.orElseThrow();
  }

  public int iterations(Model<?> model) {
    return switch (this) {
      case LOGISTIC -> logistic(model).totalIterations();
      case LINEAR -> linear(model).totalIterations();
      case KMEANS -> ((KMeansModel) model).summary().numIter();
    };
  }

  /** What was minimised. The normal equations keep no history, so there it is the squared error. */
  public double objective(Model<?> model) {
    return switch (this) {
      case LOGISTIC -> logistic(model).objectiveHistory()[iterations(model)];
      case LINEAR ->
          iterations(model) == 0
              ? linear(model).meanSquaredError()
              : linear(model).objectiveHistory()[iterations(model)];
      case KMEANS -> ((KMeansModel) model).summary().trainingCost();
    };
  }

  /** How well a model fits its training data. */
  public Map<String, Object> quality(Model<?> model) {
    Map<String, Object> figures = new LinkedHashMap<>();
    if (model instanceof LogisticRegressionModel classifier) {
      figures.put("objective", objective(model));
      figures.put("classes", classifier.numClasses());
      figures.put("accuracy", classifier.summary().accuracy());
      if (classifier.numClasses() == 2) {
        figures.put("area under ROC", classifier.binarySummary().areaUnderROC());
      }
    } else if (model instanceof KMeansModel clusters) {
      figures.put("cost", objective(model));
      figures.put("cluster sizes", Arrays.toString(clusters.summary().clusterSizes()));
    } else {
      figures.put("RMSE", linear(model).rootMeanSquaredError());
      figures.put("R2", linear(model).r2());
    }
    return figures;
  }

  private static LogisticRegressionTrainingSummary logistic(Model<?> model) {
    return ((LogisticRegressionModel) model).summary();
  }

  private static LinearRegressionTrainingSummary linear(Model<?> model) {
    return ((LinearRegressionModel) model).summary();
  }
}
