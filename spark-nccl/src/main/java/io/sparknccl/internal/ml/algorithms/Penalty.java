package io.sparknccl.internal.ml.algorithms;

import java.io.Serializable;
import org.jspecify.annotations.Nullable;

/** MLlib's elastic net, on coefficients of features that have been scaled to unit deviation. */
public record Penalty(double strength, double l1Ratio, boolean standardization)
    implements Serializable {
  Penalty dividedBy(double unit) {
    return new Penalty(strength / unit, l1Ratio, standardization);
  }

  /** The factor on half a coefficient's square. */
  double l2(double deviation) {
    return (1 - l1Ratio) * strength * unscale(deviation) * unscale(deviation);
  }

  /**
   * Returns the factor on each coordinate's magnitude, or null if there is no L1 penalty.
   *
   * @param length of a point, whose coordinates after the features' are intercepts
   */
  double @Nullable [] l1(double[] deviations, int outputs, int length) {
    if (l1Ratio == 0 || strength == 0) {
      return null;
    }
    double[] factors = new double[length];
    for (int i = 0; i < (deviations.length - 1) * outputs; i++) {
      factors[i] = l1Ratio * strength * unscale(deviations[i / outputs]);
    }
    return factors;
  }

  /** Without standardization, the penalty is on the coefficient of the feature as it was given. */
  private double unscale(double deviation) {
    return standardization ? 1 : deviation == 0 ? 0 : 1 / deviation;
  }
}
