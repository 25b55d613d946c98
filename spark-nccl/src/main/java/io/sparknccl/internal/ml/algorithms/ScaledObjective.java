package io.sparknccl.internal.ml.algorithms;

import io.sparknccl.internal.ml.data.Loss;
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

  /** Where the sums have the loss, and the coefficients its parameters. */
  private final int total;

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
   * @param centred whether to centre the features, which takes a free intercept. Where points have
   *     none of their own, it is the mean label at the centre
   */
  record Frame(Loss loss, int outputs, boolean centred, double unit) {}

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
    this.total = (features + 1) * outputs;
    this.coefficients = new double[total + frame.loss().parameters()];
    this.sums = new double[total + 1 + frame.loss().moreSums(outputs)];
  }

  @Override
  public double evaluate(double[] point, double[] gradient) {
    ranks.evaluate(coefficients(point, centre), sums);
    int intercepts = features * outputs;
    double mean = 1 / (weight * unit * unit);
    double squares = 0;
    for (int output = 0; output < outputs; output++) {
      double multipliers = sums[intercepts + output];
      for (int j = 0, i = output; j < features; j++, i += outputs) {
        gradient[i] = (sums[i] - centre[j] * multipliers) * scales[j] * mean + l2[j] * point[i];
        squares += l2[j] * point[i] * point[i];
      }
      if (point.length > intercepts) {
        gradient[intercepts + output] = multipliers * mean;
      }
    }
    return sums[total] * mean + squares / 2;
  }

  /** Sets the loss's parameters for the evaluations that follow. */
  void setParameters(double... values) {
    System.arraycopy(values, 0, coefficients, total, values.length);
  }

  /** The mean over the rows of the latest evaluation's sum after the loss. */
  double moreMean() {
    return sums[total + 1] / weight;
  }

  /**
   * Turns a point whose intercepts are its margins at the given features into one of this
   * objective.
   */
  void centre(double[] point, double[] origin) {
    int intercepts = features * outputs;
    for (int i = 0; i < intercepts && point.length > intercepts; i++) {
      point[intercepts + i % outputs] +=
          point[i] * scales[i / outputs] * (means[i / outputs] - origin[i / outputs]);
    }
  }

  /**
   * The most heap that a rank holds for the moments, and rank 0 for this and for the optimiser.
   *
   * @param vectors that the optimiser holds
   */
  static long heapBytes(int features, int outputs, int vectors, boolean leads) {
    return Math.max(
        Moments.heapBytes(features),
        leads ? 8L * (features + 1) * (6 + (long) outputs * (vectors + 3)) : 0);
  }

  /** Returns a point as coefficients of the input's rows. The array is reused. */
  double[] coefficients(double[] point) {
    coefficients(point, means);
    return coefficients.length == total ? coefficients : Arrays.copyOf(coefficients, total);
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
