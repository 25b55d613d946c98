package io.sparknccl.internal.ml.cpu;

import io.sparknccl.internal.ml.data.Loss;

/** The arithmetic of each {@link Loss}. The kernels in losses.cuh do the same. */
final class Losses {
  private Losses() {}

  /**
   * Turns one row's margins, from {@code at}, into weighted multipliers, and returns its weighted
   * loss.
   */
  static double apply(
      Loss kind, double[] margins, int at, int outputs, double label, double weight) {
    return weight
        * switch (kind) {
          case LOGISTIC -> logistic(margins, at, label, weight);
          case SQUARED -> {
            double error = margins[at] - label;
            margins[at] = weight * error;
            yield error * error / 2;
          }
          case SOFTMAX -> softmax(margins, at, outputs, (int) label, weight);
          case NEAREST ->
              throw new IllegalArgumentException("CentreSearch finds the nearest centre");
        };
  }

  private static double logistic(double[] margins, int at, double label, double weight) {
    double sign = label > 0 ? -1 : 1;
    double wrong = sign * margins[at];
    double small = Math.exp(-Math.abs(wrong));
    margins[at] = sign * weight * (wrong > 0 ? 1 : small) / (1 + small);
    return Math.max(wrong, 0) + Math.log1p(small);
  }

  private static double softmax(double[] margins, int at, int outputs, int label, double weight) {
    double most = Double.NEGATIVE_INFINITY;
    for (int i = at; i < at + outputs; i++) {
      most = Math.max(most, margins[i]);
    }
    double behind = most - margins[at + label];
    double sum = 0;
    for (int i = at; i < at + outputs; i++) {
      margins[i] = Math.exp(margins[i] - most);
      sum += margins[i];
    }
    for (int i = at; i < at + outputs; i++) {
      margins[i] *= weight / sum;
    }
    margins[at + label] -= weight;
    return behind + Math.log(sum);
  }
}
