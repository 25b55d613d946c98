package io.sparknccl.internal.ml.optim;

import org.apache.commons.math3.linear.MatrixUtils;
import org.apache.commons.math3.linear.RealMatrix;
import org.apache.commons.math3.linear.RealVector;
import org.jspecify.annotations.Nullable;

/** Byrd, Lu, Nocedal and Zhu's L-BFGS-B, with their direct primal method. */
final class BoundedLbfgs extends Descent {
  private static final int TRIALS = 64;
  private static final double LEAST_PROJECTED_GRADIENT = 1e-5;
  private static final double EPSILON = 2.2e-16;

  private final Vec lower;
  private final Vec upper;
  private final Vec target = allocate();
  private final Vec free = allocate();
  private final Vec scratch = allocate();
  private @Nullable CompactHessian hessian;

  /** Takes a start within the bounds. */
  BoundedLbfgs(Space space, Optimizer.Objective objective, double[] start, Bounds bounds) {
    super(space, objective, start);
    this.lower = space.of(bounds.lower());
    this.upper = space.of(bounds.upper());
  }

  @Override
  void chooseDirection(boolean first) {
    hessian = history.isEmpty() ? null : new CompactHessian(history, hessian);
    direction.set(Formula.SCALED, -1, here.gradient);
    scratch.set(Formula.BREAKPOINT, here.x, direction, lower, upper);
    direction.set(Formula.WHERE_POSITIVE, direction, scratch);
    CauchyPath path = new CauchyPath(hessian, direction, scratch);
    target.set(Formula.STEP_TO_BOUNDS, path.t, here.x, direction, lower, upper);
    if (!first) {
      minimiseOverFree(path.c);
    }
    direction.set(Formula.SUM, -1, target, here.x);
  }

  @Override
  double chooseStep(LineSearch search, boolean first) {
    return search.wolfe(1, Math.max(1, room(here.x)), TRIALS, TRIALS);
  }

  @Override
  void move(double step, Vec point) {
    point.set(Formula.STEP_IN_BOUNDS, step, here.x, direction, lower, upper);
  }

  @Override
  boolean isStationary() {
    scratch.set(Formula.STEP_IN_BOUNDS, -1, here.x, here.gradient, lower, upper).add(-1, here.x);
    return -scratch.set(Formula.MAGNITUDE, -1, scratch).min() < LEAST_PROJECTED_GRADIENT;
  }

  @Override
  boolean accepts(Correction correction) {
    return EPSILON * correction.y().norm() < Math.abs(correction.curvature());
  }

  /** Moves the target towards the model's minimum over the coordinates that are on no bound. */
  private void minimiseOverFree(RealVector c) {
    double theta = hessian == null ? 1 : hessian.theta;
    free.set(Formula.FREE, target, lower, upper);
    // The model's gradient at the target, and from that Newton's step.
    direction.set(Formula.SUM, theta, here.gradient, scratch.set(Formula.SUM, -1, target, here.x));
    if (hessian != null) {
      RealMatrix m = hessian.middle;
      hessian.expand(m.operate(c).mapMultiply(-1), direction);
      RealVector v = m.operate(hessian.project(direction.set(Formula.PRODUCT, direction, free)));
      RealMatrix n =
          MatrixUtils.createRealIdentityMatrix(hessian.width())
              .subtract(m.multiply(hessian.gram(free, scratch).scalarMultiply(1 / theta)));
      hessian.expand(CompactHessian.solver(n).solve(v).mapDivide(theta), direction);
    }
    direction.set(Formula.PRODUCT, direction, free).set(Formula.SCALED, -1 / theta, direction);
    target.set(Formula.STEP_IN_BOUNDS, Math.min(1, room(target)), target, direction, lower, upper);
  }

  /** The longest step along the direction that stays within the bounds. */
  private double room(Vec from) {
    return scratch.set(Formula.BREAKPOINT, from, direction, lower, upper).min();
  }
}
