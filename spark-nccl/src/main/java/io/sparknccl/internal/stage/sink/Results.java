package io.sparknccl.internal.stage.sink;

import static java.util.Objects.requireNonNull;

import io.sparknccl.internal.rows.BlockReader;
import io.sparknccl.internal.rows.BlockVector;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.shims.DataFrames;
import io.sparknccl.internal.stage.storage.Jobs;
import io.sparknccl.internal.stage.storage.SourceRdd;
import io.sparknccl.internal.stage.storage.Stored;
import java.lang.ref.WeakReference;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.WeakHashMap;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** Shows what the ranks produced as an ordinary DataFrame. */
public final class Results {
  /** A value holds its RDD weakly: this map drops a dead entry only when it is next used. */
  private static final Map<Dataset<?>, Held> RESULTS =
      Collections.synchronizedMap(new WeakHashMap<>());

  private record Held(int partitions, Runnable release) {}

  private Results() {}

  /**
   * Returns the DataFrame.
   *
   * @param oneRow whether the result is one row, from rank 0
   */
  public static Dataset<Row> wrap(
      SparkSession spark, Outcome outcome, boolean oneRow, StructType schema) {
    if (outcome.onDriver().isEmpty()) {
      return onExecutors(
          spark, outcome, oneRow ? List.of(outcome.slices().get(0)) : outcome.slices(), schema);
    }
    outcome.free();
    return holdingNothing(
        DataFrames.ofOneRow(
            spark,
            BlockReader.rows(Layout.of(schema), outcome.onDriver().iterator()).next(),
            schema));
  }

  /** Makes a DataFrame a result that has nothing to release. */
  public static Dataset<Row> holdingNothing(Dataset<Row> result) {
    RESULTS.put(result, new Held(0, () -> {}));
    return result;
  }

  /** Makes a query on a result a result itself, whose release frees the same blocks. */
  public static Dataset<Row> derived(Dataset<Row> result, Dataset<Row> query) {
    RESULTS.put(query, requireNonNull(RESULTS.get(result)));
    return query;
  }

  /** How many partitions of a result the executors hold. */
  public static int partitions(Dataset<Row> result) {
    return requireNonNull(RESULTS.get(result)).partitions();
  }

  private static Dataset<Row> onExecutors(
      SparkSession spark, Outcome outcome, List<Slices.Slice> slices, StructType schema) {
    RDD<byte[]> ranks = outcome.stored();
    Checkpoint checkpoint = outcome.checkpoint();

    ResultBlocks blocks =
        new ResultBlocks(
            new Stored<>(ranks.id(), byte[].class), checkpoint, outcome.places().size());
    Dataset<Row> result =
        BlockVector.serves(schema) && hasDistinctNames(schema)
            ? DataFrames.ofTable(spark, new ResultTable(schema, slices, blocks, ranks), schema)
            : DataFrames.ofRows(spark, rows(blocks, Layout.of(schema), slices, ranks), schema);
    WeakReference<RDD<?>> stored = new WeakReference<>(ranks);
    RESULTS.put(
        result,
        new Held(
            slices.size(),
            () -> {
              Optional.ofNullable(stored.get()).ifPresent(Jobs::free);
              Optional.ofNullable(checkpoint).ifPresent(Checkpoint::delete);
            }));
    return result;
  }

  /** Frees a result's blocks now, and not when the driver next collects its garbage. */
  public static void release(Dataset<?> result) {
    Held held = RESULTS.get(result);
    if (held == null) {
      throw new IllegalArgumentException(
          "Cannot release this DataFrame: pass the very one that a collective returned.");
    }
    held.release().run();
  }

  /** As {@link #release}, for a DataFrame that may be none of those. */
  public static void releaseIfResult(Dataset<?> frame) {
    Optional.ofNullable(RESULTS.get(frame)).ifPresent(held -> held.release().run());
  }

  /** A columnar scan looks up its columns' types by name. */
  private static boolean hasDistinctNames(StructType schema) {
    return Arrays.stream(schema.fieldNames())
            .map(name -> name.toLowerCase(Locale.ROOT))
            .distinct()
            .count()
        == schema.size();
  }

  private static RDD<InternalRow> rows(
      ResultBlocks blocks, Layout layout, List<Slices.Slice> slices, RDD<?> ranks) {
    return new SourceRdd<>(
        ranks.sparkContext(),
        InternalRow.class,
        slices.stream().map(slice -> Optional.of(slice.place())).toList(),
        index -> BlockReader.rows(layout, blocks.read(slices.get(index).partition())),
        ranks);
  }
}
