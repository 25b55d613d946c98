package io.sparknccl.internal.ml;

import java.io.Serializable;

/**
 * What a trainer is chosen by. Rank 0 sends it ahead of its result.
 *
 * @param classes one more than the largest class label
 */
record DataShape(int features, int classes) implements Serializable {
  static DataShape read(double[] array) {
    return new DataShape((int) array[0], (int) array[1]);
  }

  double[] toArray() {
    return new double[] {features, classes};
  }
}
