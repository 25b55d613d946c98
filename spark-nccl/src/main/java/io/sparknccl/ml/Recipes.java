package io.sparknccl.ml;

import io.sparknccl.internal.ml.Recipe;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.sql.Dataset;

/** Lets the tuners reach what the estimators keep from their users. */
final class Recipes {
  private Recipes() {}

  /** Takes an estimator whose models an evaluator can score. */
  static Recipe<?, ?, ?> of(PipelineStage estimator, Dataset<?> data) {
    if (estimator instanceof CollectiveLogisticRegression logistic) {
      return logistic.recipe(data);
    } else if (estimator instanceof CollectiveLinearRegression linear) {
      return linear.recipe(data);
    } else if (estimator instanceof CollectiveLinearSVC svc) {
      return svc.recipe(data);
    }
    return ((CollectiveGeneralizedLinearRegression) estimator).recipe(data);
  }
}
