package io.sparknccl.spark;

import static java.util.Objects.requireNonNull;

import io.sparknccl.Batch;
import io.sparknccl.CallMetrics;
import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.calls.AllGatherProgram;
import io.sparknccl.internal.calls.AllReduceProgram;
import io.sparknccl.internal.calls.ArraySumProgram;
import io.sparknccl.internal.calls.ByKeyProgram;
import io.sparknccl.internal.calls.ByPositionProgram;
import io.sparknccl.internal.calls.MapRanksProgram;
import io.sparknccl.internal.calls.QueryCall;
import io.sparknccl.internal.doctor.Doctor;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rows.BlockBatch;
import io.sparknccl.internal.settings.Settings;
import io.sparknccl.internal.shims.DataFrames;
import io.sparknccl.internal.stage.driver.Group;
import io.sparknccl.internal.stage.sink.Results;
import java.io.Serializable;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * A group of ranks that runs collectives on DataFrames.
 *
 * <pre>{@code
 * try (SparkCollectives group = SparkCollectives.builder(spark).ranks(4).build()) {
 *   Dataset<Row> total = group.allReduce(df, ReduceOp.SUM, "gradient", "loss");
 * }
 * }</pre>
 *
 * <p>Each call is eager and runs its collective once. Its result is an ordinary DataFrame whose
 * rows stay on the executors. It outlives the group, until it is {@linkplain #release released} or
 * unreachable. Only the one row of an {@link #allReduce} is kept on the driver instead, up to
 * {@code spark.nccl.driverResultSize}.
 *
 * <p>Bad arguments throw {@link IllegalArgumentException}, and a call that fails throws {@link
 * io.sparknccl.CollectiveException}; the group stays usable. It is thread-safe: calls on one
 * SparkContext run one at a time.
 *
 * <p>It is serializable only because a function written in spark-shell holds on to every value that
 * its statement names. A copy on an executor takes no calls.
 */
public final class SparkCollectives implements AutoCloseable, Serializable {
  private static final long serialVersionUID = 1L;

  private final transient @Nullable Group group;

  private SparkCollectives(Group group) {
    this.group = group;
    group.standBehind(this);
  }

  /** Starts from the session's {@code spark.nccl.*} settings. */
  public static Builder builder(SparkSession spark) {
    return new Builder(requireNonNull(spark, "spark"));
  }

  /**
   * Frees the executors' copy of a result at once. Do not read it afterwards.
   *
   * @param result the very DataFrame that a call returned
   */
  public static void release(Dataset<Row> result) {
    Results.release(result);
  }

  public int ranks() {
    return group().ranks();
  }

  /** Returns {@code "nccl"} or {@code "tcp"}. */
  public String backend() {
    return group().backend();
  }

  /**
   * Returns one row with each named column reduced over all rows.
   *
   * <p>A scalar column gives what Spark SQL's {@code sum}, {@code product}, {@code min}, {@code
   * max} or {@code avg} gives in ANSI mode, in the same type: nulls are skipped, no values give
   * null, overflow is an error, and NaN is the largest value. Arrays of numbers and ML vectors
   * follow that rule at each position, and must agree in length. Vectors come back dense.
   *
   * @param columns resolved as {@link functions#col} resolves them
   */
  public Dataset<Row> allReduce(Dataset<Row> input, ReduceOp op, String... columns) {
    requireNonNull(op, "op");
    Dataset<Row> chosen = select("allReduce", input, columns);
    return group().call(chosen, new AllReduceProgram(chosen.schema(), op));
  }

  /**
   * Returns as many rows as each partition has: row j reduces row j of every partition, with the
   * types and meanings of {@link #allReduce}. The result is one copy, in order.
   *
   * @param columns resolved as {@link functions#col} resolves them
   * @throws IllegalArgumentException if the partitions differ in their numbers of rows
   */
  public Dataset<Row> allReduceByPosition(Dataset<Row> input, ReduceOp op, String... columns) {
    requireNonNull(op, "op");
    Dataset<Row> chosen = select("allReduceByPosition", input, columns);
    return group().call(chosen, new ByPositionProgram(chosen.schema(), op));
  }

  /**
   * Returns one row for each key, in no order: the keys, and then each named column reduced over
   * the key's rows, with the types and meanings of {@link #allReduce}. Arrays and vectors must
   * agree in length within a key. Rows are grouped as {@code groupBy} groups them: null is a key,
   * all NaNs are one key, and -0.0 is 0.0.
   *
   * @param keys columns of atomic types. With none, this is {@link #allReduce}
   * @param columns resolved, like the keys, as {@link functions#col} resolves them
   */
  public Dataset<Row> reduceByKey(
      Dataset<Row> input, List<String> keys, ReduceOp op, String... columns) {
    requireNonNull(op, "op");
    int values = select("reduceByKey", input, columns).schema().size();
    if (keys.isEmpty()) {
      return allReduce(input, op, columns);
    }
    Dataset<Row> chosen =
        DataFrames.select(input, Stream.concat(keys.stream(), Stream.of(columns)).toList());
    StructType schema = chosen.schema();
    return group().call(chosen, new ByKeyProgram(schema, schema.size() - values, op));
  }

  /** Returns {@link #ranks} partitions, each holding every row of the input, in its order. */
  public Dataset<Row> allGather(Dataset<Row> input) {
    return group().call(input, new AllGatherProgram(input.schema()));
  }

  /**
   * Runs a function once on every rank, also where a rank has no rows, and returns rank i's result
   * as partition i.
   *
   * <p>Each input partition goes to exactly one rank, so that ranks get similar amounts. With
   * exactly {@link #ranks} partitions, partition i goes to rank i.
   *
   * @param schema of the batches that the function returns
   */
  public Dataset<Row> mapRanks(Dataset<Row> input, StructType schema, RankFunction function) {
    requireNonNull(function, "function");
    MapRanksProgram.Body body =
        (rank, rows) -> {
          Batch result = function.apply(new Context(rank.communicator(), rows, rank.threads()));
          if (result == null) {
            throw new IllegalArgumentException(
                "Invalid result null from the rank function: return Batch.empty(schema) for no rows.");
          }
          return BlockBatch.blocksOf(result, schema);
        };
    return group()
        .call(input, new MapRanksProgram(input.schema(), requireNonNull(schema, "schema"), body));
  }

  /**
   * Runs an aggregate query on the GPUs, with no shuffle, and returns the DataFrame that Spark
   * would: the same names, types and rows. Floating-point results may differ by rounding.
   *
   * <p>A query that the GPUs cannot run is returned for Spark to run when it is read, with a
   * warning that says why. On TCP that is every query. With {@code spark.nccl.fallback=false} it is
   * a {@link io.sparknccl.CollectiveException} instead.
   *
   * @param query from {@code groupBy().agg()} or from SQL
   */
  public Dataset<Row> aggregate(Dataset<Row> query) {
    return QueryCall.run(group(), query);
  }

  /**
   * Adds up arrays over an RDD, as {@code treeAggregate} does with a {@code double[]} of zeros and
   * an element-wise sum, but with only the total passing through the driver. Each partition starts
   * from zeros.
   *
   * @param length of the accumulator and the result
   */
  public <T> double[] aggregate(JavaRDD<T> input, int length, ArrayAccumulator<T> accumulator) {
    requireNonNull(accumulator, "accumulator");
    return ArraySumProgram.run(group(), input.rdd(), length, accumulator::add);
  }

  /**
   * Says in a few lines, without running anything, which source {@link #aggregate(Dataset)} takes
   * for a query, what runs on the GPUs, what Spark runs, and why. The wording may change.
   */
  public String explain(Dataset<Row> query) {
    return QueryCall.explain(group(), query);
  }

  /**
   * Reads the input once, keeps its rows on the ranks, and returns an ordinary DataFrame of those
   * rows, in the same partitions. Calls and fits on it, and on its filters and projections, find
   * them on the GPUs. The executors also hold a copy, free to spill to disk, which serves Spark's
   * own reads and whatever does not fit on a GPU. After an executor is lost, the whole input is
   * read again.
   */
  public Dataset<Row> cache(Dataset<Row> input) {
    return group().cache(input);
  }

  /**
   * Frees a cached table, whose DataFrame then reads its input again. Closing the group does the
   * same. Doing it twice does nothing.
   *
   * @param table the very DataFrame that {@link #cache} returned
   */
  public void uncache(Dataset<Row> table) {
    group().uncache(table);
  }

  /**
   * Where the time went in this group's latest successful call. There is nothing after a query that
   * was left to Spark.
   */
  public Optional<CallMetrics> lastMetrics() {
    return group().lastMetrics();
  }

  /**
   * Releases the executors' communicators and cached tables, and fails a call that is running.
   * Results stay.
   */
  @Override
  public void close() {
    group().close();
  }

  /** Says how many ranks run on which back end, and why on that one. */
  @Override
  public String toString() {
    return "%s on the %s back end (%s)"
        .formatted(Messages.count(ranks(), "rank"), backend(), group().backendReason());
  }

  private Group group() {
    if (group == null) {
      throw new IllegalStateException(
          "Cannot use a group on an executor. In a rank function, use rank.communicator().");
    }
    return group;
  }

  private static Dataset<Row> select(String call, Dataset<Row> input, String[] columns) {
    if (columns.length == 0) {
      throw new IllegalArgumentException("Invalid " + call + ": name at least one column.");
    }
    return DataFrames.select(input, List.of(columns));
  }

  private record Context(Communicator communicator, Batch partition, int threads)
      implements RankContext {}

  /** The options of a group. Each defaults to the setting that it names. */
  public static final class Builder {
    private final SparkSession spark;
    private final Map<String, String> options = new HashMap<>();

    private Builder(SparkSession spark) {
      this.spark = spark;
    }

    /** Sets {@code spark.nccl.ranks}. The default is one rank for each executor. */
    public Builder ranks(int ranks) {
      return set(Settings.RANKS, Integer.toString(ranks));
    }

    /**
     * Sets {@code spark.nccl.backend}: {@code "nccl"}, {@code "tcp"} or, by default, {@code
     * "auto"}. That takes NCCL where Spark assigns GPUs, and in local mode for one rank on a usable
     * GPU.
     */
    public Builder backend(String backend) {
      return set(Settings.BACKEND, requireNonNull(backend, "backend"));
    }

    /**
     * Sets {@code spark.nccl.timeout}: the longest that a rank waits for the others, to start, in
     * one collective, or to finish. The default is five minutes.
     */
    public Builder timeout(Duration timeout) {
      return set(Settings.TIMEOUT, TimeUnit.MILLISECONDS.convert(timeout) + "ms");
    }

    /** Chooses the back end and, unless the ranks are given, waits for the executors. */
    public SparkCollectives build() {
      return new SparkCollectives(new Group(spark, Settings.of(spark, options)));
    }

    /**
     * Examines the cluster for a group with these options, and runs a timed all-reduce. What would
     * make {@link #build} or a call fail is a row of the report, and not an exception.
     *
     * <p>The columns are strings: {@code place}, {@code check}, {@code status} ({@code ok}, {@code
     * warning} or {@code error}), {@code detail}, and {@code conf}, which is null or the settings
     * that would fix it, as {@code --conf} options.
     */
    public Dataset<Row> doctor() {
      return Doctor.examine(spark, Settings.of(spark, options));
    }

    private Builder set(String key, String value) {
      // Refuses a bad value where it was given.
      Settings.read(other -> other.equals(key) ? value : null);
      options.put(key, value);
      return this;
    }
  }
}
