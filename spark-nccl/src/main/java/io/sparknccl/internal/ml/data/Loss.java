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

  /** One margin, which should be at least 1 for label 1 and at most -1 for label 0. */
  HINGE,

  /**
   * One margin: the prediction. Its parameters are the scale and epsilon, and one more sum is the
   * derivative by the scale.
   */
  HUBER,
  /** One margin for each class. */
  SOFTMAX,
  /**
   * One margin for each centre. The loss is the least squared distance, and the multiplier is 1 for
   * that centre and 0 for the others. {@link Centres} says what the coefficients and the sums are.
   */
  NEAREST;

  /** How many numbers follow the coefficients of a pass. */
  public int parameters() {
    return this == HUBER ? 2 : 0;
  }

  /** How many sums follow the loss. */
  public int moreSums(int outputs) {
    return this == NEAREST ? outputs : this == HUBER ? 1 : 0;
  }

  /** Whether a row has one margin. */
  public boolean isScalar() {
    return this != SOFTMAX && this != NEAREST;
  }
}
