package io.sparknccl.cli;

import io.sparknccl.CallMetrics;
import io.sparknccl.ml.CollectiveGeneralizedLinearRegression;
import io.sparknccl.ml.CollectiveKMeans;
import io.sparknccl.ml.CollectiveLinearRegression;
import io.sparknccl.ml.CollectiveLinearSVC;
import io.sparknccl.ml.CollectiveLogisticRegression;
import io.sparknccl.ml.CollectivePCA;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.classification.LinearSVC;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.classification.LogisticRegressionTrainingSummary;
import org.apache.spark.ml.clustering.KMeans;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.feature.PCA;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.ml.regression.GeneralizedLinearRegression;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegressionTrainingSummary;

/** The estimators, MLlib's and ours, and what their models report. */
public enum ModelKind {
  LOGISTIC,
  LINEAR,
  KMEANS,
  SVC,
  GLM,
  PCA;

  private static final int COMPONENTS = 2;

  boolean hasLabel() {
    return this != KMEANS && this != PCA;
  }

  public Estimator<?> mllib() {
    return switch (this) {
      case LOGISTIC -> new LogisticRegression();
      case LINEAR -> new LinearRegression();
      case KMEANS -> new KMeans();
      case SVC -> new LinearSVC();
      case GLM -> new GeneralizedLinearRegression();
      case PCA -> new PCA().setInputCol("features").setK(COMPONENTS);
    };
  }

  public Estimator<?> collective(int ranks, String backend) {
    return switch (this) {
      case LOGISTIC -> new CollectiveLogisticRegression().setNumRanks(ranks).setBackend(backend);
      case LINEAR -> new CollectiveLinearRegression().setNumRanks(ranks).setBackend(backend);
      case KMEANS -> new CollectiveKMeans().setNumRanks(ranks).setBackend(backend);
      case SVC -> new CollectiveLinearSVC().setNumRanks(ranks).setBackend(backend);
      case GLM ->
          new CollectiveGeneralizedLinearRegression().setNumRanks(ranks).setBackend(backend);
      case PCA ->
          new CollectivePCA()
              .setInputCol("features")
              .setK(COMPONENTS)
              .setNumRanks(ranks)
              .setBackend(backend);
    };
  }

  /** The metrics of an estimator from {@link #collective}, once it has fitted. */
  public CallMetrics metrics(Estimator<?> estimator) {
    Optional<CallMetrics> metrics =
        switch (this) {
          case LOGISTIC -> ((CollectiveLogisticRegression) estimator).lastMetrics();
          case LINEAR -> ((CollectiveLinearRegression) estimator).lastMetrics();
          case KMEANS -> ((CollectiveKMeans) estimator).lastMetrics();
          case SVC -> ((CollectiveLinearSVC) estimator).lastMetrics();
          case GLM -> ((CollectiveGeneralizedLinearRegression) estimator).lastMetrics();
          case PCA -> ((CollectivePCA) estimator).lastMetrics();
        };
    return metrics.orElseThrow();
  }

  public int iterations(Model<?> model) {
    return switch (this) {
      case LOGISTIC -> logistic(model).totalIterations();
      case LINEAR -> linear(model).totalIterations();
      case KMEANS -> ((KMeansModel) model).summary().numIter();
      case SVC -> ((LinearSVCModel) model).summary().totalIterations();
      case GLM -> ((GeneralizedLinearRegressionModel) model).summary().numIterations();
      case PCA -> 0;
    };
  }

  /**
   * What was minimised, or for PCA maximised. The normal equations keep no history, so there it is
   * the squared error.
   */
  public double objective(Model<?> model) {
    return switch (this) {
      case LOGISTIC -> logistic(model).objectiveHistory()[iterations(model)];
      case LINEAR ->
          iterations(model) == 0
              ? linear(model).meanSquaredError()
              : linear(model).objectiveHistory()[iterations(model)];
      case KMEANS -> ((KMeansModel) model).summary().trainingCost();
      case SVC -> ((LinearSVCModel) model).summary().objectiveHistory()[iterations(model)];
      case GLM -> ((GeneralizedLinearRegressionModel) model).summary().deviance();
      case PCA -> Arrays.stream(((PCAModel) model).explainedVariance().toArray()).sum();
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
    } else if (model instanceof LinearSVCModel svc) {
      figures.put("objective", objective(model));
      figures.put("accuracy", svc.summary().accuracy());
    } else if (model instanceof GeneralizedLinearRegressionModel glm) {
      figures.put("deviance", objective(model));
      figures.put("null deviance", glm.summary().nullDeviance());
      figures.put("dispersion", glm.summary().dispersion());
    } else if (model instanceof PCAModel pca) {
      figures.put("components", pca.getK());
      figures.put("variance kept", objective(model));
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
