package io.sparknccl.internal.ml.optim;

import java.util.function.DoubleFunction;

/**
 * Chooses the length of a step. The constants, and the order of the trials, are those of the
 * searches that MLlib uses, so that both take the same steps.
 *
 * @param start the function at the step 0
 * @param line evaluates it at any other
 */
record LineSearch(Probe start, DoubleFunction<Probe> line) {
  private static final double DECREASE = 1e-4;
  private static final double CURVATURE = 0.9;
  private static final int BACKTRACKS = 20;
  static final double LEAST_STEP = 1e-10;

  /** The function's value and its slope along the line. */
  record Probe(double step, double value, double slope) {}

  /** No step could be found. */
  static final class Failed extends RuntimeException {
    private static final long serialVersionUID = 1;

    Failed() {
      super(null, null, false, false);
    }
  }

  /**
   * Returns a step that meets the strong Wolfe conditions, or the longest if the function still
   * falls there (Nocedal and Wright's algorithm 3.5).
   *
   * @param trials to pass the minimum
   * @param refinements to close in on it
   */
  double wolfe(double first, double longest, int trials, int refinements) {
    if (start.slope() > 0) {
      throw new Failed();
    }
    Probe before = start;
    double step = first;
    for (int trial = 0; trial < trials; trial++) {
      Probe probe = line.apply(step);
      if (!Double.isFinite(probe.value())) {
        step /= 2;
      } else if (isTooHigh(step, probe.value()) || (trial > 0 && probe.value() >= before.value())) {
        return refine(before, probe, refinements);
      } else if (isFlat(probe)) {
        return step;
      } else if (probe.slope() >= 0) {
        return refine(probe, before, refinements);
      } else if (step == longest) {
        return step;
      } else {
        before = probe;
        step = Math.min(longest, 1.5 * step);
      }
    }
    throw new Failed();
  }

  /**
   * Shrinks and grows the step until it meets the same conditions, or has been tried often enough.
   *
   * @param assumed stands in for the value at the first step, as it does for MLlib
   */
  double backtrack(double first, double assumed, double shrink) {
    double step = first;
    for (int trial = 1; ; trial++) {
      double factor = shrink;
      if (!isTooHigh(step, trial == 1 ? assumed : line.apply(step).value())) {
        double slope = line.apply(step).slope();
        factor =
            slope < CURVATURE * start.slope()
                ? 2.1
                : slope > -CURVATURE * start.slope() ? shrink : 1;
      }
      if (factor != 1 && (step * factor < LEAST_STEP || step * factor > 1 / LEAST_STEP)) {
        throw new Failed();
      }
      if (factor == 1 || trial == BACKTRACKS) {
        return step;
      }
      step *= factor;
    }
  }

  /** A minimum lies between the best probe so far and the other. */
  private double refine(Probe best, Probe other, int refinements) {
    for (int i = 0; i < refinements; i++) {
      double step =
          best.step() > other.step() ? interpolate(other, best) : interpolate(best, other);
      if (Double.isNaN(step)) {
        break;
      }
      Probe probe = line.apply(step);
      if (isTooHigh(step, probe.value()) || probe.value() >= best.value()) {
        other = probe;
      } else if (isFlat(probe)) {
        return step;
      } else {
        other = probe.slope() * (other.step() - best.step()) >= 0 ? best : other;
        best = probe;
      }
    }
    throw new Failed();
  }

  private boolean isTooHigh(double step, double value) {
    return value > start.value() + DECREASE * step * start.slope();
  }

  private boolean isFlat(Probe probe) {
    return Math.abs(probe.slope()) <= CURVATURE * Math.abs(start.slope());
  }

  /** The minimum of the cubic through both, kept a tenth of their distance away from each. */
  private static double interpolate(Probe left, Probe right) {
    double width = right.step() - left.step();
    double bend = left.slope() + right.slope() - 3 * (right.value() - left.value()) / width;
    double root = Math.sqrt(bend * bend - left.slope() * right.slope());
    double step =
        right.step()
            - width * (right.slope() + root - bend) / (right.slope() - left.slope() + 2 * root);
    return Math.max(left.step() + 0.1 * width, Math.min(left.step() + 0.9 * width, step));
  }
}
