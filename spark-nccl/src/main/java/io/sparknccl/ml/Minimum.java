package io.sparknccl.ml;

/** What a {@link Minimizer} found. */
public final class Minimum {
  private final double[] point;
  private final double[] history;
  private final Stop stop;

  /** Why the search stopped. Later releases may add reasons. */
  public enum Stop {
    /** The gradient, or the change in the objective, fell below the tolerance. */
    CONVERGED,
    /** It made all the iterations that it was allowed. */
    MAX_ITERATIONS,
    /**
     * No step lowered the objective enough, so the point may not be the minimum. The usual causes
     * are a wrong gradient and a tolerance that rounding does not allow.
     */
    LINE_SEARCH_FAILED
  }

  Minimum(double[] point, double[] history, Stop stop) {
    this.stop = stop;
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

  public Stop stop() {
    return stop;
  }
}
