package io.sparknccl.internal.ml.optim;

/**
 * What {@link Vec#set} computes from a number t and from up to four elements a, b, c and d. The
 * kernels in vectors.cu do the same.
 */
public enum Formula {
  /** t a. */
  SCALED,
  /** a + t b. */
  SUM,
  /** a b. */
  PRODUCT,
  /** t |a|. */
  MAGNITUDE,
  /** a where b is positive, and otherwise 0. */
  WHERE_POSITIVE,
  /** a where its sign is the opposite of b's, and otherwise 0. */
  OPPOSING,
  /** The least slope at the point a, of a function with the gradient b and an L1 penalty of c. */
  PSEUDO_GRADIENT,
  /** a + t b, or 0 if that leaves the orthant of a. From 0, the orthant is down the slope c. */
  STEP_IN_ORTHANT,
  /** a + t b, moved between the bounds c and d. */
  STEP_IN_BOUNDS,
  /** The t at which a + t b meets the bound c or d. It may be infinite. */
  BREAKPOINT,
  /** As {@link #STEP_IN_BOUNDS}, and exactly the bound from the breakpoint on. */
  STEP_TO_BOUNDS,
  /** 1 where a is on neither of the bounds b and c, and otherwise 0. */
  FREE;

  double of(double t, double a, double b, double c, double d) {
    return switch (this) {
      case SCALED -> t * a;
      case SUM -> a + t * b;
      case PRODUCT -> a * b;
      case MAGNITUDE -> t * Math.abs(a);
      case WHERE_POSITIVE -> b > 0 ? a : 0;
      case OPPOSING -> a * b < 0 ? a : 0;
      case PSEUDO_GRADIENT ->
          a > 0 || (a == 0 && b < -c) ? b + c : a < 0 || b > c ? b - c : c == 0 ? b : 0;
      case STEP_IN_ORTHANT ->
          Math.signum(a + t * b) == Math.signum(a == 0 ? -c : a) ? a + t * b : 0;
      case STEP_IN_BOUNDS -> Math.max(c, Math.min(d, a + t * b));
      case BREAKPOINT -> b == 0 ? Double.POSITIVE_INFINITY : ((b < 0 ? c : d) - a) / b;
      case STEP_TO_BOUNDS ->
          BREAKPOINT.of(t, a, b, c, d) <= t ? (b < 0 ? c : d) : STEP_IN_BOUNDS.of(t, a, b, c, d);
      case FREE -> a == b || a == c ? 0 : 1;
    };
  }
}
