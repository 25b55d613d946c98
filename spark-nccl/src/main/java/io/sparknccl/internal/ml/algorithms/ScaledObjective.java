package io.sparknccl.internal.ml.algorithms;

import io.sparknccl.internal.ml.optim.Lockstep;
import io.sparknccl.internal.ml.optim.Optimizer;
import java.util.Arrays;

/**
 * A linear model's mean loss and L2 penalty, over features that are scaled to unit deviation and,
 * with an intercept, centred. The rows stay as they are: the scaling is folded into the
 * coefficients on their way out and the gradient on its way back.
 */
final class ScaledObjective implements Optimizer.Objective {
  private final Lockstep ranks;
  private final int features;
  private final int outputs;
  private final double unit;

  private final double weight;
  private final double[] centre;
  private final double[] means;
  private final double[] scales;
  private final double[] l2;
  private final double[] coefficients;
  private final double[] sums;

  /**
   * How margins relate to the model.
   *
   * @param unit of the margins
   * @param centred whether the model has an intercept. Where points have none of their own, it is
   *     the mean label at the centre
   */
  record Frame(int outputs, boolean centred, double unit) {}

  ScaledObjective(Lockstep ranks, Moments moments, Penalty penalty, Frame frame) {
    double[] deviations = moments.sampleDeviations();
    this.ranks = ranks;
    this.features = deviations.length - 1;
    this.outputs = frame.outputs();
    this.unit = frame.unit();
    boolean centred = frame.centred();
    this.weight = moments.weight();
    this.centre = centred ? moments.centre() : new double[features + 1];
    this.means = centred ? moments.means() : centre;
    this.scales = Arrays.stream(deviations).map(d -> d == 0 ? 0 : unit / d).toArray();
    this.l2 = Arrays.stream(deviations).map(penalty::l2).toArray();
    this.coefficients = new double[(features + 1) * outputs];
    this.sums = new double[coefficients.length + 1];
  }

  @Override
  public double evaluate(double[] point, double[] gradient) {
    ranks.evaluate(coefficients(point, centre), sums);
    int intercepts = features * outputs;
    double mean = 1 / (weight * unit * unit);
    double squares = 0;
    for (int output = 0; output < outputs; output++) {
      double total = sums[intercepts + output];
      for (int j = 0, i = output; j < features; j++, i += outputs) {
        gradient[i] = (sums[i] - centre[j] * total) * scales[j] * mean + l2[j] * point[i];
        squares += l2[j] * point[i] * point[i];
      }
      if (point.length > intercepts) {
        gradient[intercepts + output] = total * mean;
      }
    }
    return sums[coefficients.length] * mean + squares / 2;
  }

  /** The most heap that rank 0 holds for it and for the optimiser. */
  static long heapBytes(int features, int outputs, Optimizer optimizer) {
    return 8L * (features + 1) * (6 + (long) outputs * (optimizer.vectors() + 3));
  }

  /** Returns a point as coefficients of the input's rows. The array is reused. */
  double[] coefficients(double[] point) {
    return coefficients(point, means);
  }

  private double[] coefficients(double[] point, double[] middle) {
    int intercepts = features * outputs;
    for (int output = 0; output < outputs; output++) {
      double shift = 0;
      for (int j = 0, i = output; j < features; j++, i += outputs) {
        coefficients[i] = point[i] * scales[j];
        shift += coefficients[i] * middle[j];
      }
      coefficients[intercepts + output] =
          (point.length > intercepts ? point[intercepts + output] : middle[features]) - shift;
    }
    return coefficients;
  }
}
