package io.sparknccl.internal.stage.sink;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.rows.BlockReader;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.stage.storage.ExecutorLocation;
import io.sparknccl.internal.stage.storage.Jobs;
import io.sparknccl.internal.stage.storage.SourceRdd;
import io.sparknccl.internal.stage.storage.Stored;
import java.lang.ref.WeakReference;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.WeakHashMap;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** Shows what the ranks produced as an ordinary DataFrame. */
public final class Results {
  /** A value holds its RDD weakly: this map drops a dead entry only when it is next used. */
  private static final Map<Dataset<?>, Runnable> RELEASES =
      Collections.synchronizedMap(new WeakHashMap<>());

  private Results() {}

  /**
   * @param partitions how many ranks, from rank 0, contribute one
   */
  public static Dataset<Row> wrap(
      SparkSession spark, Outcome outcome, int partitions, StructType schema) {
    if (outcome.onDriver().isEmpty()) {
      return onExecutors(spark, outcome, partitions, schema);
    }
    Jobs.free(outcome.stored());
    Optional.ofNullable(outcome.checkpoint()).ifPresent(Checkpoint::delete);
    Dataset<Row> result =
        local(
            spark,
            BlockReader.rows(Layout.of(schema), outcome.onDriver().iterator()).next(),
            schema);
    RELEASES.put(result, () -> {});
    return result;
  }

  /**
   * Returns a local relation, which is collected without a job. The public way to make one goes
   * through external rows, which copies arrays element by element and shifts some old dates.
   */
  @SuppressWarnings("unchecked")
  private static Dataset<Row> local(SparkSession spark, InternalRow row, StructType schema) {
    Dataset<Row> empty = spark.createDataFrame(List.<Row>of(), schema);
    LogicalPlan relation = empty.queryExecution().logical();
    // The constructor's arguments differ by version, but the rows are always the second.
    Object[] arguments = new Object[relation.productArity()];
    Arrays.setAll(arguments, relation::productElement);
    arguments[1] = ScalaBridge.list(Optional.of(row));
    List<Class<?>> signature = List.of(empty.sparkSession().getClass(), LogicalPlan.class);
    return (Dataset<Row>)
        ScalaBridge.call(empty, "ofRows", signature, spark, relation.makeCopy(arguments));
  }

  @SuppressWarnings("unchecked")
  private static Dataset<Row> onExecutors(
      SparkSession spark, Outcome outcome, int partitions, StructType schema) {
    RDD<byte[]> ranks = outcome.stored();
    Checkpoint checkpoint = outcome.checkpoint();
    List<Optional<ExecutorLocation>> places =
        outcome.places().stream().limit(partitions).map(Optional::of).toList();
    SourceRdd.Reader<InternalRow> reader =
        reader(new Stored<>(ranks.id(), byte[].class), checkpoint, Layout.of(schema));
    RDD<InternalRow> rows =
        new SourceRdd<>(spark.sparkContext(), InternalRow.class, places, reader, ranks);
    // Spark 4 moved this method to a subclass.
    List<Class<?>> signature = List.of(RDD.class, StructType.class, boolean.class);
    Dataset<Row> result =
        (Dataset<Row>)
            ScalaBridge.call(spark, "internalCreateDataFrame", signature, rows, schema, false);
    WeakReference<RDD<?>> stored = new WeakReference<>(ranks);
    RELEASES.put(
        result,
        () -> {
          Optional.ofNullable(stored.get()).ifPresent(Jobs::free);
          Optional.ofNullable(checkpoint).ifPresent(Checkpoint::delete);
        });
    return result;
  }

  /** Frees a result's blocks now, and not when the driver next collects its garbage. */
  public static void release(Dataset<?> result) {
    Runnable release = RELEASES.get(result);
    if (release == null) {
      throw new IllegalArgumentException(
          "Cannot release this DataFrame: pass the very one that a collective returned.");
    }
    release.run();
  }

  private static SourceRdd.Reader<InternalRow> reader(
      Stored<byte[]> stored, @Nullable Checkpoint checkpoint, Layout layout) {
    return rank ->
        BlockReader.rows(
            layout,
            stored
                .read(rank)
                .or(() -> checkpoint == null ? Optional.empty() : checkpoint.read(rank))
                .orElseThrow(
                    () ->
                        new CollectiveException(
                            "Cannot read rank %d's part of a collective's result: it was released, or its executor was lost. Run the collective again; with a checkpoint directory set, its result survives a loss."
                                .formatted(rank))));
  }
}
