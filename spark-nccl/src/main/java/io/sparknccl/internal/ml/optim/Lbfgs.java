package io.sparknccl.internal.ml.optim;

/** L-BFGS. */
class Lbfgs extends Descent {
  /** MLlib gives up after 10, which reach about 60 times as far as the first. */
  private static final int TRIALS = 100;

  private static final int REFINEMENTS = 10;

  Lbfgs(Space space, Optimizer.Objective objective, double[] start) {
    super(space, objective, start);
  }

  /** The two-loop recursion. */
  @Override
  void chooseDirection(boolean first) {
    direction.set(Formula.SCALED, -1, here.slope);
    if (history.isEmpty()) {
      return;
    }
    Correction newest = history.get(history.size() - 1);
    if (!(newest.curvature() >= 0)) {
      throw new LineSearch.Failed();
    }
    double[] parts = new double[history.size()];
    for (int i = parts.length - 1; i >= 0; i--) {
      Correction correction = history.get(i);
      parts[i] = correction.s().dot(direction) / correction.curvature();
      if (Double.isNaN(parts[i])) {
        throw new LineSearch.Failed();
      }
      direction.add(-parts[i], correction.y());
    }
    direction.set(Formula.SCALED, newest.curvature() / newest.y().dot(newest.y()), direction);
    for (int i = 0; i < parts.length; i++) {
      Correction correction = history.get(i);
      direction.add(
          parts[i] - correction.y().dot(direction) / correction.curvature(), correction.s());
    }
  }

  @Override
  double chooseStep(LineSearch search, boolean first) {
    double step =
        search.wolfe(
            first ? 1 / direction.norm() : 1, Double.POSITIVE_INFINITY, TRIALS, REFINEMENTS);
    if (step * here.gradient.norm() < LineSearch.LEAST_STEP) {
      throw new LineSearch.Failed();
    }
    return step;
  }

  @Override
  void move(double step, Vec target) {
    target.set(Formula.SUM, step, here.x, direction);
  }
}
