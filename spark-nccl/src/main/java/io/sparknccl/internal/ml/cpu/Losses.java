package io.sparknccl.internal.ml.cpu;

import io.sparknccl.internal.ml.data.Loss;
import io.sparknccl.internal.ml.data.Samples;
import java.util.Arrays;

/** The arithmetic of each {@link Loss}. The kernels in losses.cuh do the same. */
final class Losses {
  private final Loss kind;
  private final int outputs;
  private final int[] heldOut;
  private final double[] parameters;

  /** Takes the arguments of {@link Samples#passAll}. */
  Losses(Loss kind, int outputs, int[] heldOut, double[] coefficients) {
    this.heldOut = heldOut;
    this.kind = kind;
    this.outputs = outputs;
    this.parameters =
        Arrays.copyOfRange(
            coefficients,
            coefficients.length - kind.parameters() * heldOut.length,
            coefficients.length);
  }

  /**
   * Turns a tile's margins into weighted multipliers, and adds to the sums that follow the
   * features' gradient.
   */
  void apply(Tile tile, double[] margins, Samples rows, double[] sums) {
    for (int model = 0; model < heldOut.length; model++) {
      apply(model, tile, margins, rows, sums);
    }
  }

  private void apply(int model, Tile tile, double[] margins, Samples rows, double[] sums) {
    int columns = outputs * heldOut.length;
    int intercepts = tile.features * columns + model * outputs;
    int total = (tile.features + 1) * columns + model * (1 + kind.moreSums(outputs));
    double loss = 0;
    for (int row = tile.firstRow, at = model * outputs;
        row < tile.firstRow + tile.rows;
        row++, at += columns) {
      // The model may have no class for the label of such a row.
      if (rows.weight(row) == 0 || rows.isHeldOut(row, heldOut[model])) {
        Arrays.fill(margins, at, at + outputs, 0);
        continue;
      }
      double label = rows.label(row);
      double weight = rows.weight(row);
      loss +=
          weight
              * switch (kind) {
                case LOGISTIC -> logistic(margins, at, label, weight);
                case SQUARED -> {
                  double error = margins[at] - label;
                  margins[at] = weight * error;
                  yield error * error / 2;
                }
                case HINGE -> {
                  double sign = label > 0 ? -1 : 1;
                  double shortfall = 1 + sign * margins[at];
                  margins[at] = shortfall > 0 ? sign * weight : 0;
                  yield Math.max(shortfall, 0);
                }
                case HUBER -> {
                  double error = margins[at] - label;
                  double scale = parameters[2 * model];
                  double epsilon = parameters[2 * model + 1];
                  double slope = Math.max(-epsilon, Math.min(epsilon, error / scale));
                  double byScale = (1 - slope * slope) / 2;
                  margins[at] = weight * slope;
                  sums[total + 1] += weight * byScale;
                  yield scale * byScale + slope * error;
                }
                case SOFTMAX -> softmax(margins, at, outputs, (int) label, weight);
                case NEAREST ->
                    throw new IllegalArgumentException("CentreSearch finds the nearest centre");
              };
      for (int output = 0; output < outputs; output++) {
        sums[intercepts + output] += margins[at + output];
      }
    }
    sums[total] += loss;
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
