package io.sparknccl.internal.ml.algorithms;

import io.sparknccl.internal.ml.data.Loss;
import io.sparknccl.internal.ml.optim.Optimizer;
import io.sparknccl.internal.ml.optim.Space;
import io.sparknccl.internal.ml.optim.Vec;
import java.util.Arrays;

/**
 * A linear model's mean loss and L2 penalty, over features that are scaled to unit deviation and,
 * with an intercept, centred. The rows stay as they are: the scaling is folded into the
 * coefficients on their way out and the gradient on its way back.
 */
final class ScaledObjective implements Optimizer.Objective {
  private final Leader leader;
  private final int features;
  private final int outputs;

  private final double unit;

  private final double weight;
  private final double[] means;
  private final double[] scales;

  /** The intercept of a point that has none, before the features' centre is taken out. */
  private final double centreLabel;

  private final Vec centre;
  private final Vec factors;
  private final Vec l2;
  private final Vec coefficients;
  private final Vec sums;

  /** What follows the features' part of the coefficients, and of the latest sums. */
  private final double[] tail;

  private double[] tailSums = {};

  /**
   * How margins relate to the model.
   *
   * @param unit of the margins
   * @param centred whether to centre the features, which takes a free intercept. Where points have
   *     none of their own, it is the mean label at the centre
   */
  record Frame(Loss loss, int outputs, boolean centred, double unit) {}

  ScaledObjective(Leader leader, Moments moments, Penalty penalty, Frame frame) {
    double[] deviations = moments.sampleDeviations();
    Space space = leader.space();
    this.leader = leader;
    this.features = deviations.length - 1;
    this.outputs = frame.outputs();
    this.unit = frame.unit();
    boolean centred = frame.centred();
    this.weight = moments.weight();
    // Another fit may have shifted the rows, and with them the input's zero.
    double[] middle =
        centred ? moments.centre() : Arrays.stream(moments.shift()).map(by -> -by).toArray();
    this.means = centred ? moments.means() : new double[features + 1];
    this.scales = Arrays.stream(deviations).map(d -> d == 0 ? 0 : unit / d).toArray();
    this.centreLabel = middle[features];
    this.centre = space.of(middle).slice(0, features);
    this.factors = space.of(scales).slice(0, features);
    this.l2 = space.of(Arrays.stream(deviations).map(penalty::l2).toArray()).slice(0, features);
    this.tail = new double[outputs + frame.loss().parameters()];
    this.coefficients = space.allocate(features * outputs + tail.length);
    this.sums = space.allocate((features + 1) * outputs + 1 + frame.loss().moreSums(outputs));
  }

  @Override
  public double evaluate(Vec point, Vec gradient) {
    int count = features * outputs;
    boolean intercepts = point.length() > count;
    Vec scaled = point.slice(0, count);
    Vec slopes = coefficients.slice(0, count);
    slopes.scaleRows(scaled, factors, outputs);
    double[] shifts = slopes.sumRows(centre, outputs);
    double[] given = intercepts ? point.slice(count, outputs).toArray() : null;
    for (int output = 0; output < outputs; output++) {
      tail[output] = (given == null ? centreLabel : given[output]) - shifts[output];
    }
    coefficients.slice(count, tail.length).copyFrom(tail);

    leader.pass().accept(coefficients, sums);

    double mean = 1 / (weight * unit * unit);
    tailSums = sums.slice(count, sums.length() - count).toArray();
    Vec raw = sums.slice(0, count);
    raw.addToRows(centre, Arrays.stream(tailSums, 0, outputs).map(sum -> -sum).toArray());
    raw.scaleRows(raw, factors, outputs);
    Vec own = gradient.slice(0, count);
    own.scaleRows(scaled, l2, outputs);
    double squares = own.dot(scaled);
    own.add(mean, raw);
    if (intercepts) {
      gradient
          .slice(count, outputs)
          .copyFrom(Arrays.stream(tailSums, 0, outputs).map(sum -> sum * mean).toArray());
    }
    return tailSums[outputs] * mean + squares / 2;
  }

  /** Sets the loss's parameters for the evaluations that follow. */
  void setParameters(double... values) {
    System.arraycopy(values, 0, tail, outputs, values.length);
  }

  /** The mean over the rows of the latest evaluation's sum after the loss. */
  double moreMean() {
    return tailSums[outputs + 1] / weight;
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

  /** Returns a point as coefficients of the input's rows. */
  double[] coefficients(double[] point) {
    int intercepts = features * outputs;
    double[] all = new double[intercepts + outputs];
    for (int output = 0; output < outputs; output++) {
      double shift = 0;
      for (int j = 0, i = output; j < features; j++, i += outputs) {
        all[i] = point[i] * scales[j];
        shift += all[i] * means[j];
      }
      all[intercepts + output] =
          (point.length > intercepts ? point[intercepts + output] : means[features]) - shift;
    }
    return all;
  }
}
