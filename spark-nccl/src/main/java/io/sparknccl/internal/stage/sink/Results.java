package io.sparknccl.internal.stage.sink;

import io.sparknccl.internal.rows.BlockReader;
import io.sparknccl.internal.rows.BlockVector;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.shims.DataFrames;
import io.sparknccl.internal.stage.storage.ExecutorLocation;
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
  private static final Map<Dataset<?>, Runnable> RELEASES =
      Collections.synchronizedMap(new WeakHashMap<>());

  private Results() {}

  /**
   * Returns the DataFrame.
   *
   * @param partitions how many ranks, from rank 0, contribute one
   */
  public static Dataset<Row> wrap(
      SparkSession spark, Outcome outcome, int partitions, StructType schema) {
    if (outcome.onDriver().isEmpty()) {
      return onExecutors(spark, outcome, partitions, schema);
    }
    outcome.free();
    Dataset<Row> result =
        DataFrames.ofOneRow(
            spark,
            BlockReader.rows(Layout.of(schema), outcome.onDriver().iterator()).next(),
            schema);
    RELEASES.put(result, () -> {});
    return result;
  }

  private static Dataset<Row> onExecutors(
      SparkSession spark, Outcome outcome, int partitions, StructType schema) {
    RDD<byte[]> ranks = outcome.stored();
    Checkpoint checkpoint = outcome.checkpoint();
    List<ExecutorLocation> places = outcome.places().subList(0, partitions);
    ResultBlocks blocks = new ResultBlocks(new Stored<>(ranks.id(), byte[].class), checkpoint);
    Dataset<Row> result =
        BlockVector.serves(schema) && hasDistinctNames(schema)
            ? DataFrames.ofTable(spark, new ResultTable(schema, places, blocks, ranks), schema)
            : DataFrames.ofRows(spark, rows(blocks, Layout.of(schema), places, ranks), schema);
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

  /** A columnar scan looks up its columns' types by name. */
  private static boolean hasDistinctNames(StructType schema) {
    return Arrays.stream(schema.fieldNames())
            .map(name -> name.toLowerCase(Locale.ROOT))
            .distinct()
            .count()
        == schema.size();
  }

  private static RDD<InternalRow> rows(
      ResultBlocks blocks, Layout layout, List<ExecutorLocation> places, RDD<?> ranks) {
    return new SourceRdd<>(
        ranks.sparkContext(),
        InternalRow.class,
        places.stream().map(Optional::of).toList(),
        rank -> BlockReader.rows(layout, blocks.read(rank)),
        ranks);
  }
}
