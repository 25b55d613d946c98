package io.sparknccl.internal.ml.optim;

import java.util.Arrays;
import java.util.Comparator;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.apache.commons.math3.linear.ArrayRealVector;
import org.apache.commons.math3.linear.RealVector;
import org.jspecify.annotations.Nullable;

/**
 * Follows the steepest descent, along which each coordinate stops at its bound, to the first
 * minimum of the quadratic model. The symbols are those of Byrd, Lu, Nocedal and Zhu's algorithm
 * CP. Only the coordinates that may stop leave the space.
 */
final class CauchyPath {
  private final @Nullable CompactHessian hessian;
  private final double theta;
  private RealVector p;

  /** W' times the way from the start. */
  RealVector c;

  /** How far it has gone. */
  double t;

  private double slope;
  private double curvature;

  /**
   * Walks the path.
   *
   * @param hessian null for the identity
   * @param d the negated gradient, with 0 for the coordinates that cannot move
   */
  CauchyPath(@Nullable CompactHessian hessian, Vec d, Vec breakpoints) {
    this.hessian = hessian;
    this.theta = hessian == null ? 1 : hessian.theta;
    this.p = hessian == null ? new ArrayRealVector() : hessian.project(d);
    this.c = p.mapMultiply(0);
    this.slope = -d.dot(d);
    this.curvature = -theta * slope - form(p, p);
    for (double seen = 0; t + ahead() > seen; ) {
      double horizon = t + ahead();
      if (!pass(breakpoints.between(seen, horizon), d, breakpoints)) {
        break;
      }
      seen = horizon;
    }
    go(Math.max(0, ahead()));
  }

  /**
   * The way to the minimum on the current piece. Once nothing moves, that is rounding over
   * rounding.
   */
  private double ahead() {
    double way = -slope / curvature;
    return Double.isFinite(way) ? way : 0;
  }

  /**
   * Passes the breakpoints of some coordinates, and returns whether the minimum is after them all.
   */
  private boolean pass(int[] coordinates, Vec d, Vec breakpoints) {
    if (coordinates.length == 0) {
      return false;
    }
    // Ties are passed in one order in every space.
    Arrays.sort(coordinates);
    double[] times = breakpoints.at(coordinates);
    double[] speeds = d.at(coordinates);
    IntFunction<RealVector> rows = hessian == null ? row -> p : hessian.rows(coordinates);
    for (int next :
        IntStream.range(0, times.length)
            .boxed()
            .sorted(Comparator.comparingDouble(i -> times[i]))
            .toList()) {
      double way = times[next] - t;
      if (way > ahead()) {
        return false;
      }
      go(way);
      double g = -speeds[next];
      RealVector w = rows.apply(next);
      slope += way * curvature + g * g - theta * g * g * times[next] - g * form(w, c);
      curvature -= theta * g * g + 2 * g * form(w, p) + g * g * form(w, w);
      p = p.combine(1, g, w);
      t = times[next];
    }
    return true;
  }

  private void go(double way) {
    c = c.combine(1, way, p);
    t += way;
  }

  private double form(RealVector left, RealVector right) {
    return hessian == null ? 0 : left.dotProduct(hessian.middle.operate(right));
  }
}
