package io.sparknccl.internal.ml.optim;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One run of a quasi-Newton method: where it is, and the latest steps that led there. */
abstract class Descent {
  static final int CORRECTIONS = 10;

  final Space space;
  final Vec direction;

  /** The oldest comes first. */
  final List<Correction> history = new ArrayList<>();

  Position here;
  private final Optimizer.Objective objective;
  private final Deque<Vec> spare = new ArrayDeque<>();
  private Position trial;
  private LineSearch.@Nullable Probe latest;

  /**
   * A step s and the change y in the gradient.
   *
   * @param curvature their dot product
   */
  record Correction(Vec s, Vec y, double curvature) {}

  /** A point, and the objective there. */
  static final class Position {
    Vec x;
    Vec gradient;
    double value;

    /** The value with any L1 penalty. */
    double total;

    /** The gradient with that penalty. */
    Vec slope;

    Position(Vec x, Vec gradient) {
      this.x = x;
      this.gradient = gradient;
      this.slope = gradient;
    }
  }

  Descent(Space space, Optimizer.Objective objective, double[] start) {
    this.space = space;
    this.objective = objective;
    this.direction = space.allocate(start.length);
    this.here = new Position(allocate(), allocate());
    this.trial = new Position(allocate(), allocate());
    here.x.copyFrom(start);
  }

  /** Fills in {@link #direction}. It may throw {@link LineSearch.Failed}. */
  abstract void chooseDirection(boolean first);

  abstract double chooseStep(LineSearch search, boolean first);

  /** Computes the point that a step along the direction leads to. */
  abstract void move(double step, Vec target);

  /** Sets the total and the slope of a position that has its value and its gradient. */
  void penalise(Position position) {
    position.total = position.value;
    position.slope = position.gradient;
  }

  /** Whether the method has a reason of its own to stop here. */
  boolean isStationary() {
    return false;
  }

  /** Returns whether the history should take a correction. */
  boolean accepts(Correction correction) {
    return true;
  }

  final void start() {
    evaluate(here);
  }

  /**
   * Makes one iteration, and returns whether it could. If not, it stays where it is, and forgets
   * its history.
   */
  final boolean advance(boolean first) {
    try {
      chooseDirection(first);
      latest = null;
      probe(
          chooseStep(
              new LineSearch(
                  new LineSearch.Probe(0, here.total, here.slope.dot(direction)), this::probe),
              first));
    } catch (LineSearch.Failed e) {
      history.forEach(this::recycle);
      history.clear();
      return false;
    }
    Position left = here;
    here = trial;
    trial = left;
    Vec s = left.x.set(Formula.SUM, -1, here.x, left.x);
    Vec y = left.gradient.set(Formula.SUM, -1, here.gradient, left.gradient);
    Correction correction = new Correction(s, y, s.dot(y));
    if (accepts(correction)) {
      history.add(correction);
      if (history.size() > CORRECTIONS) {
        recycle(history.remove(0));
      }
      trial.x = allocate();
      trial.gradient = allocate();
    }
    return true;
  }

  final Vec allocate() {
    return spare.isEmpty() ? space.allocate(direction.length()) : spare.pop();
  }

  private void recycle(Correction correction) {
    spare.push(correction.s());
    spare.push(correction.y());
  }

  /** Leaves the trial position at a step. */
  private LineSearch.Probe probe(double step) {
    if (latest == null || Double.compare(latest.step(), step) != 0) {
      move(step, trial.x);
      evaluate(trial);
      latest = new LineSearch.Probe(step, trial.total, trial.slope.dot(direction));
    }
    return latest;
  }

  private void evaluate(Position position) {
    position.value = objective.evaluate(position.x, position.gradient);
    penalise(position);
  }
}
