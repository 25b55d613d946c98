package io.sparknccl.internal.ml;

import io.sparknccl.internal.ml.optim.Bounds;
import java.util.Arrays;
import java.util.stream.Stream;
import org.apache.commons.lang3.ArrayUtils;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.linalg.Matrix;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.param.Param;
import org.jspecify.annotations.Nullable;

/** Reads a logistic regression's bounds and initial model into the layout of {@link Samples}. */
public final class LogisticConstraints {
  private final LogisticRegression estimator;
  private final int outputs;
  private final int features;
  private final int length;

  public LogisticConstraints(LogisticRegression estimator, int outputs, int features) {
    this.estimator = estimator;
    this.outputs = outputs;
    this.features = features;
    this.length =
        (int)
            Math.min(
                Integer.MAX_VALUE,
                (long) outputs * (features + (estimator.getFitIntercept() ? 1 : 0)));
  }

  /** Returns null if none is set. */
  public @Nullable Bounds bounds() {
    if (!estimator.usingBoundConstrainedOptimization()) {
      return null;
    }
    Stream.of(estimator.lowerBoundsOnCoefficients(), estimator.upperBoundsOnCoefficients())
        .filter(estimator::isSet)
        .forEach(this::checkShape);
    Stream.of(estimator.lowerBoundsOnIntercepts(), estimator.upperBoundsOnIntercepts())
        .filter(estimator::isSet)
        .forEach(this::checkSize);
    Bounds bounds = Bounds.none(length);
    read(
        estimator.lowerBoundsOnCoefficients(), estimator.lowerBoundsOnIntercepts(), bounds.lower());
    read(
        estimator.upperBoundsOnCoefficients(), estimator.upperBoundsOnIntercepts(), bounds.upper());
    for (int i = 0; i < length; i++) {
      double lower = bounds.lower()[i];
      double upper = bounds.upper()[i];
      if (!(lower <= upper
          && lower < Double.POSITIVE_INFINITY
          && upper > Double.NEGATIVE_INFINITY)) {
        String kind = i < outputs * features ? "Coefficients" : "Intercepts";
        throw new IllegalArgumentException(
            "Invalid bounds %s and %s at (%d, %d): LowerBoundsOn%s should always be less than or equal to upperBoundsOn%s, and allow a finite number."
                .formatted(lower, upper, i % outputs, i / outputs, kind, kind));
      }
    }
    return bounds;
  }

  /**
   * Returns null for a model of another shape, or one that is certain of a class. MLlib ignores the
   * first kind too.
   */
  public double @Nullable [] start(LogisticRegressionModel model) {
    Matrix slopes = model.coefficientMatrix();
    if (slopes.numRows() != outputs
        || slopes.numCols() != features
        || model.getFitIntercept() != estimator.getFitIntercept()) {
      return null;
    }
    double[] start =
        Arrays.copyOf(
            ArrayUtils.addAll(slopes.toArray(), model.interceptVector().toArray()), length);
    return Arrays.stream(start).allMatch(Double::isFinite) ? start : null;
  }

  private void read(Param<Matrix> slopes, Param<Vector> intercepts, double[] target) {
    if (estimator.isSet(slopes)) {
      System.arraycopy(estimator.getOrDefault(slopes).toArray(), 0, target, 0, outputs * features);
    }
    if (estimator.isSet(intercepts)) {
      System.arraycopy(
          estimator.getOrDefault(intercepts).toArray(), 0, target, outputs * features, outputs);
    }
  }

  private void checkShape(Param<Matrix> param) {
    Matrix bounds = estimator.getOrDefault(param);
    if (bounds.numRows() != outputs || bounds.numCols() != features) {
      throw new IllegalArgumentException(
          "Invalid bounds of shape (%d, %d): The shape of %s must be compatible with (%d, %d), a row for each margin and a column for each feature."
              .formatted(bounds.numRows(), bounds.numCols(), param.name(), outputs, features));
    }
  }

  private void checkSize(Param<Vector> param) {
    int size = estimator.getOrDefault(param).size();
    if (size != outputs) {
      throw new IllegalArgumentException(
          "Invalid bounds of size %d: The size of %s must be equal to %d, the number of margins."
              .formatted(size, param.name(), outputs));
    }
  }
}
