package io.sparknccl.internal.ml.algorithms;

import java.io.Serializable;

/** Checks an estimator's parameters against the data, and chooses the trainer. */
public interface Planner<T extends Trainer<?>> extends Serializable {
  /**
   * Returns the trainer.
   *
   * @param classes one more than the largest class label
   */
  T plan(int features, int classes);
}
