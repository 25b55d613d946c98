package io.sparknccl.ml;

/** What a {@link Minimizer} found. */
public final class Minimum {
  private final double[] point;
  private final double[] history;

  Minimum(double[] point, double[] history) {
    this.point = point;
    this.history = history;
  }

  public double[] point() {
    return point.clone();
  }

  /** The objective at {@link #point}, with any L1 penalty. */
  public double value() {
    return history[history.length - 1];
  }

  /** The objective at the start, and after each iteration. */
  public double[] history() {
    return history.clone();
  }
}
