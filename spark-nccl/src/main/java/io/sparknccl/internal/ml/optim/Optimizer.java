package io.sparknccl.internal.ml.optim;

import breeze.linalg.DenseVector;
import breeze.linalg.DenseVector$mcD$sp;
import breeze.math.MutableFiniteCoordinateField;
import breeze.optimize.DiffFunction;
import breeze.optimize.FirstOrderException;
import breeze.optimize.FirstOrderMinimizer;
import breeze.optimize.LBFGS;
import breeze.optimize.LBFGSB;
import breeze.optimize.LineSearch;
import breeze.optimize.OWLQN;
import breeze.optimize.StrongWolfeLineSearch;
import io.sparknccl.internal.comm.RangeSplitter;
import io.sparknccl.internal.rendezvous.Messages;
import java.io.Serializable;
import java.lang.invoke.LambdaConversionException;
import java.lang.invoke.LambdaMetafactory;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.Arrays;
import java.util.Optional;
import java.util.function.DoubleConsumer;
import java.util.stream.DoubleStream;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;
import scala.runtime.AbstractFunction1;

/** Breeze's L-BFGS, OWL-QN and L-BFGS-B, set up as MLlib sets them up. */
public record Optimizer(int maxIterations, double tolerance) implements Serializable {
  private static final int CORRECTIONS = 10;

  /** Breeze's own limit on each phase of a line search within bounds. */
  private static final int BOUNDED_STEPS = 64;

  /** A smooth function. */
  public interface Objective {
    /** Returns the value at a point, which it must not change, and fills in the gradient. */
    double evaluate(double[] point, double[] gradient);
  }

  /** Why a run ended. */
  public enum Stop {
    CONVERGED,
    MAX_ITERATIONS,
    LINE_SEARCH_FAILED
  }

  /**
   * Where a run ended.
   *
   * @param history the objective with its penalty, at the start and after each iteration
   */
  @SuppressWarnings("ArrayRecordComponent") // Solutions are never compared.
  public record Solution(double[] point, double[] history, Stop stop) {
    /** Returns what the user must hear of this run, if anything. */
    public Optional<String> warning() {
      return stop != Stop.LINE_SEARCH_FAILED
          ? Optional.empty()
          : Optional.of(
              "the line search failed after %s, at the objective %s, so the result may not be the minimum. The tolerance may be below what rounding allows, the problem badly conditioned, or the gradient wrong."
                  .formatted(
                      Messages.count(history.length - 1, "iteration"),
                      history[history.length - 1]));
    }
  }

  /** How many arrays as long as a point it holds at once: its history, and its working vectors. */
  public int vectors() {
    return 2 * Math.min(maxIterations, CORRECTIONS) + 10;
  }

  /**
   * Runs until it converges or has made its iterations.
   *
   * @param l1 each coordinate's L1 penalty, or null for none
   * @param listener hears each value of the history
   */
  public Solution minimize(
      Objective objective,
      double[] start,
      double @Nullable [] l1,
      int threads,
      DoubleConsumer listener) {
    try (RangeSplitter splitter = new RangeSplitter(threads)) {
      MutableFiniteCoordinateField<DenseVector<Object>, Object, Object> space =
          ParallelSpace.on(splitter);
      return run(
          l1 == null
              ? new FarReaching(this, space)
              : new OWLQN<>(maxIterations, CORRECTIONS, new Lookup(l1), tolerance, space),
          objective,
          start,
          listener);
    }
  }

  /** The same within bounds, where it starts. It holds about twice the {@link #vectors}. */
  public Solution minimize(
      Objective objective, double[] start, Bounds bounds, DoubleConsumer listener) {
    return run(
        new LBFGSB(
            new DenseVector$mcD$sp(bounds.lower()),
            new DenseVector$mcD$sp(bounds.upper()),
            maxIterations,
            CORRECTIONS,
            tolerance,
            BOUNDED_STEPS,
            BOUNDED_STEPS),
        objective,
        start,
        listener);
  }

  private static Solution run(
      FirstOrderMinimizer<DenseVector<Object>, DiffFunction<DenseVector<Object>>> method,
      Objective objective,
      double[] start,
      DoubleConsumer listener) {
    DoubleStream.Builder history = DoubleStream.builder();
    double[] point = start;
    Stop stop = Stop.CONVERGED;
    scala.collection.Iterator<?> states =
        method.iterations(Adapter.of(objective), new DenseVector$mcD$sp(start.clone()));
    while (states.hasNext()) {
      FirstOrderMinimizer.State<?, ?, ?> state = (FirstOrderMinimizer.State<?, ?, ?>) states.next();
      point = ParallelSpace.values(state.x());
      if (!Double.isFinite(state.adjustedValue())) {
        throw new ArithmeticException(
            "Cannot minimise: the objective is "
                + state.adjustedValue()
                + " after "
                + Messages.count(state.iter(), "iteration")
                + ".");
      }
      history.add(state.adjustedValue());
      listener.accept(state.adjustedValue());
      // Breeze names the first reason that holds, and gives up after two failures in a row.
      boolean exhausted =
          state.convergenceReason().contains(FirstOrderMinimizer.MaxIterations$.MODULE$);
      stop =
          state.searchFailed()
              ? Stop.LINE_SEARCH_FAILED
              : exhausted ? Stop.MAX_ITERATIONS : Stop.CONVERGED;
    }
    return new Solution(point, history.build().toArray(), stop);
  }

  /**
   * L-BFGS whose line search goes on where Breeze's gives up, after steps that reach about 60 times
   * as far as its first.
   */
  @SuppressWarnings({"serial", "unchecked"}) // Scala's generic bridges. It never travels.
  private static final class FarReaching extends LBFGS<DenseVector<Object>> {
    private final MutableFiniteCoordinateField<DenseVector<Object>, Object, Object> space;

    FarReaching(
        Optimizer options,
        MutableFiniteCoordinateField<DenseVector<Object>, Object, Object> space) {
      super(options.maxIterations(), CORRECTIONS, options.tolerance(), space);
      this.space = space;
    }

    @Override
    public double determineStepSize(
        FirstOrderMinimizer.State<
                DenseVector<Object>, Object, LBFGS.ApproximateInverseHessian<DenseVector<Object>>>
            state,
        DiffFunction<DenseVector<Object>> function,
        DenseVector<Object> direction) {
      try {
        return super.determineStepSize(state, function, direction);
      } catch (FirstOrderException e) {
        // Its other failures come once it has passed the minimum.
        if (!"Line search failed".equals(e.getMessage())) {
          throw e;
        }
        double first =
            state.iter() == 0
                ? 1 / Math.sqrt((Double) space.dotVV().apply(direction, direction))
                : 1;
        return new StrongWolfeLineSearch(10, 100)
            .minimize(
                LineSearch.functionFromSearchDirection(function, state.x(), direction, space),
                first);
      }
    }
  }

  private static final class Lookup extends AbstractFunction1<Object, Object> {
    private final double[] values;

    Lookup(double[] values) {
      this.values = values;
    }

    @Override
    public Object apply(Object index) {
      return values[(Integer) index];
    }
  }

  /**
   * An objective as Breeze's DiffFunction, which remembers its last point. Java can neither
   * implement that trait nor proxy it, because it has two {@code apply} methods that differ only in
   * their result. So this makes the lambda that Scala would make.
   */
  private static final class Adapter {
    private static final MethodHandle LAMBDA = lambda();

    private final Objective objective;
    private double[] point = {};
    private @Nullable Tuple2<Double, DenseVector<Object>> result;

    private Adapter(Objective objective) {
      this.objective = objective;
    }

    @SuppressWarnings("unchecked")
    static DiffFunction<DenseVector<Object>> of(Objective objective) {
      try {
        return (DiffFunction<DenseVector<Object>>) LAMBDA.invoke(new Adapter(objective));
      } catch (Throwable e) {
        throw new LinkageError("Cannot call Breeze", e);
      }
    }

    private static MethodHandle lambda() {
      MethodHandles.Lookup lookup = MethodHandles.lookup();
      MethodType calculate = MethodType.methodType(Tuple2.class, Object.class);
      try {
        return LambdaMetafactory.metafactory(
                lookup,
                "calculate",
                MethodType.methodType(DiffFunction.class, Adapter.class),
                calculate,
                lookup.findVirtual(Adapter.class, "calculate", calculate),
                calculate)
            .getTarget();
      } catch (ReflectiveOperationException | LambdaConversionException e) {
        throw new LinkageError("Cannot call Breeze", e);
      }
    }

    @SuppressWarnings("UnusedMethod") // The lambda calls it.
    private Tuple2<Double, DenseVector<Object>> calculate(Object vector) {
      double[] at = ParallelSpace.values(vector);
      if (result == null || !Arrays.equals(point, at)) {
        point = at;
        double[] gradient = new double[point.length];
        result =
            new Tuple2<>(objective.evaluate(point, gradient), new DenseVector$mcD$sp(gradient));
      }
      return result;
    }
  }
}
