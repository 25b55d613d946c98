package io.sparknccl.internal.ml.data;

/**
 * How a row's <i>margins</i>, one for each output, give its loss and its <i>multipliers</i>. The
 * gradient is the sum over the rows of the features times the multipliers.
 */
public enum Loss {
  /** One margin: the log-odds of label 1. */
  LOGISTIC,
  /** One margin: the prediction. The loss is half the squared error. */
  SQUARED,
  /** One margin for each class. */
  SOFTMAX,
  /**
   * One margin for each centre. The loss is the least squared distance, and the multiplier is 1 for
   * that centre and 0 for the others. {@link Centres} says what the coefficients and the sums are.
   */
  NEAREST
}
