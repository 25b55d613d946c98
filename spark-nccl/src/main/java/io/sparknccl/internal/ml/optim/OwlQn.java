package io.sparknccl.internal.ml.optim;

import java.util.HashMap;
import java.util.Map;

/**
 * Andrew and Gao's OWL-QN: L-BFGS under an L1 penalty, in which no step changes a coordinate's
 * sign.
 */
final class OwlQn extends Lbfgs {
  private final Vec l1;

  /** Each of the two positions keeps one. */
  private final Map<Position, Vec> slopes = new HashMap<>();

  OwlQn(Space space, Optimizer.Objective objective, double[] start, double[] l1) {
    super(space, objective, start);
    this.l1 = space.of(l1);
  }

  @Override
  void chooseDirection(boolean first) {
    super.chooseDirection(first);
    direction.set(Formula.OPPOSING, direction, here.slope);
  }

  @Override
  double chooseStep(LineSearch search, boolean first) {
    return first
        ? search.backtrack(0.5 / here.gradient.norm(), here.value, 0.1)
        : search.backtrack(1, here.value, 0.5);
  }

  @Override
  void move(double step, Vec target) {
    target.set(Formula.STEP_IN_ORTHANT, step, here.x, direction, here.slope);
  }

  @Override
  void penalise(Position position) {
    Vec slope = slopes.computeIfAbsent(position, unused -> allocate());
    position.total = position.value + slope.set(Formula.MAGNITUDE, position.x).dot(l1);
    position.slope = slope.set(Formula.PSEUDO_GRADIENT, position.x, position.gradient, l1);
  }
}
