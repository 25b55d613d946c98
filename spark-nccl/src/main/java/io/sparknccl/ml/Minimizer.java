package io.sparknccl.ml;

import static java.util.Objects.requireNonNull;

import io.sparknccl.Batch;
import io.sparknccl.CollectiveException;
import io.sparknccl.Communicator;
import io.sparknccl.internal.ml.optim.HeapSpace;
import io.sparknccl.internal.ml.optim.Lockstep;
import io.sparknccl.internal.ml.optim.Optimizer;
import io.sparknccl.internal.ml.optim.Progress;
import io.sparknccl.internal.ml.optim.Space;
import io.sparknccl.internal.rows.BlockBatch;
import io.sparknccl.internal.rows.Heap;
import io.sparknccl.internal.stage.sink.DriverLimits;
import io.sparknccl.spark.SparkCollectives;
import java.io.Serializable;
import java.util.Arrays;
import java.util.Optional;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Minimises your own loss with L-BFGS, or with OWL-QN under an L1 penalty. You compute each rank's
 * loss and gradient; it sums them over the ranks, and rank 0 chooses every step. Immutable.
 *
 * <pre>{@code
 * Minimum best = Minimizer.lbfgs().withMaxIterations(50)
 *     .minimize(group, data, new double[3], rank -> new MyLoss(rank.partition()));
 * }</pre>
 */
public final class Minimizer implements Serializable {
  private static final long serialVersionUID = 1;
  private static final Logger LOG = LoggerFactory.getLogger(Minimizer.class);
  private static final StructType RESULT =
      new StructType()
          .add("point", SQLDataTypes.VectorType())
          .add("history", SQLDataTypes.VectorType())
          .add("stop", "string");

  /** Beside the optimiser's: the start, the L1 strengths, a point, its gradient, and the sums. */
  private static final int OWN_VECTORS = 5;

  private final Optimizer optimizer;
  private final double @Nullable [] l1;

  private Minimizer(Optimizer optimizer, double @Nullable [] l1) {
    this.optimizer = optimizer;
    this.l1 = l1;
  }

  /** Starts from MLlib's defaults: 100 iterations, and a tolerance of 1e-6. */
  public static Minimizer lbfgs() {
    return new Minimizer(new Optimizer(100, 1e-6), null);
  }

  public Minimizer withMaxIterations(int iterations) {
    if (iterations < 0) {
      throw new IllegalArgumentException("Invalid count of " + iterations + " iterations.");
    }
    return new Minimizer(new Optimizer(iterations, optimizer.tolerance()), l1);
  }

  /**
   * Stops once the gradient, or the change in the objective, is this small relative to the
   * objective.
   */
  public Minimizer withTolerance(double tolerance) {
    return new Minimizer(
        new Optimizer(optimizer.maxIterations(), checked("tolerance", tolerance)), l1);
  }

  /** Adds each coordinate's magnitude, times its strength, to the objective. */
  public Minimizer withL1(double[] strengths) {
    return new Minimizer(
        optimizer, Arrays.stream(strengths).map(s -> checked("L1 strength", s)).toArray());
  }

  /**
   * Gives the rows to the group's ranks, as {@link SparkCollectives#mapRanks} does, and minimises.
   */
  @SuppressWarnings("try") // The resource is only there to be closed.
  public Minimum minimize(
      SparkCollectives group, Dataset<Row> data, double[] start, LocalLoss.Factory losses) {
    check(start);
    requireNonNull(losses, "losses");
    String action = "minimise over " + start.length + " coordinates";
    DriverLimits.of(data.sparkSession().sparkContext())
        .check(action, 8L * start.length, group.ranks());
    Dataset<Row> result =
        group.mapRanks(
            data,
            RESULT,
            rank -> {
              if (rank.communicator().rank() == 0) {
                long bytes = 8L * start.length * (optimizer.vectors() + OWN_VECTORS);
                long rows =
                    rank.partition() instanceof BlockBatch stored
                        ? stored.blocks().stream().mapToLong(block -> block.length).sum()
                        : 0;
                Heap.require(
                    bytes + rows,
                    () -> action,
                    "allow fewer than 10 iterations, whose history is smaller");
                Heap.reserve(bytes);
              }
              LocalLoss loss = losses.create(rank);
              try (AutoCloseable unused = loss instanceof AutoCloseable own ? own : null) {
                return Batch.fromRows(
                    RESULT,
                    lead(rank.communicator(), loss, start, rank.threads()).stream()
                        .map(
                            best ->
                                RowFactory.create(
                                    Vectors.dense(best.point()),
                                    Vectors.dense(best.history()),
                                    best.stop().name()))
                        .toList());
              }
            });
    try {
      Row row = result.collectAsList().get(0);
      return found(
          new Optimizer.Solution(
              row.<Vector>getAs(0).toArray(),
              row.<Vector>getAs(1).toArray(),
              Optimizer.Stop.valueOf(row.getString(2))),
          true);
    } catch (Exception e) {
      throw new CollectiveException("Cannot fetch the minimum: " + e.getMessage(), e);
    } finally {
      SparkCollectives.release(result);
    }
  }

  /**
   * Minimises inside a rank. Every rank calls it, and gets the same result; rank 0's start counts.
   */
  @SuppressWarnings("EnumOrdinal") // All ranks run one version.
  public Minimum minimize(Communicator comm, LocalLoss loss, double[] start) {
    check(start);
    Optional<Optimizer.Solution> best = lead(comm, loss, start, 1);
    int[] header =
        best.map(solution -> new int[] {solution.history().length, solution.stop().ordinal()})
            .orElseGet(() -> new int[2]);
    comm.broadcast(comm.wrap(header), 0);
    double[] point = best.map(Optimizer.Solution::point).orElseGet(start::clone);
    double[] history = best.map(Optimizer.Solution::history).orElseGet(() -> new double[header[0]]);
    comm.broadcast(comm.wrap(point), 0);
    comm.broadcast(comm.wrap(history), 0);
    return found(
        new Optimizer.Solution(point, history, Optimizer.Stop.values()[header[1]]),
        best.isPresent());
  }

  private static Minimum found(Optimizer.Solution solution, boolean warns) {
    solution.warning().filter(text -> warns).ifPresent(text -> LOG.warn("minimize: {}", text));
    return new Minimum(
        solution.point(), solution.history(), Minimum.Stop.valueOf(solution.stop().name()));
  }

  private Optional<Optimizer.Solution> lead(
      Communicator comm, LocalLoss loss, double[] start, int threads) {
    int length = start.length;
    double[] point = new double[length];
    double[] gradient = new double[length];
    return Lockstep.run(
        comm,
        length,
        length + 1,
        (coefficients, local) -> {
          coefficients.copyTo(point);
          Arrays.fill(gradient, 0);
          local.slice(length, 1).copyFrom(new double[] {loss.evaluate(point, gradient)});
          local.slice(0, length).copyFrom(gradient);
        },
        ranks -> {
          double[] sums = new double[length + 1];
          HeapSpace.ArrayObjective objective =
              (at, total) -> {
                ranks.evaluate(at, sums);
                System.arraycopy(sums, 0, total, 0, length);
                return sums[length];
              };
          try (Space space = new HeapSpace(threads)) {
            return optimizer.minimize(
                space,
                HeapSpace.adapt(objective),
                start,
                l1,
                new Progress("minimize", optimizer.maxIterations(), LOG::info, System::nanoTime));
          }
        });
  }

  private void check(double[] start) {
    if (start.length == 0 || !Arrays.stream(start).allMatch(Double::isFinite)) {
      throw new IllegalArgumentException(
          "Invalid start: it needs at least one coordinate, and all finite.");
    }
    if (l1 != null && l1.length != start.length) {
      throw new IllegalArgumentException(
          "Invalid start of "
              + start.length
              + " coordinates: there are "
              + l1.length
              + " L1 strengths.");
    }
  }

  private static double checked(String name, double value) {
    if (value < 0 || !Double.isFinite(value)) {
      throw new IllegalArgumentException(
          "Invalid " + name + " " + value + ": use a finite number from 0.");
    }
    return value;
  }
}
