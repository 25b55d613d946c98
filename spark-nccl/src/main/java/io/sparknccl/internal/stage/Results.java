package io.sparknccl.internal.stage;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.rows.BlockReader;
import io.sparknccl.internal.rows.Layout;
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

/** Shows what the ranks produced as an ordinary DataFrame. */
public final class Results {
  /** The values are weak too: this map drops a dead entry only when it is next used. */
  private static final Map<Dataset<?>, WeakReference<RDD<?>>> STORED =
      Collections.synchronizedMap(new WeakHashMap<>());

  private Results() {}

  /**
   * @param partitions how many ranks, from rank 0, contribute one
   */
  static Dataset<Row> wrap(SparkSession spark, Outcome outcome, int partitions, StructType schema) {
    if (outcome.onDriver().isEmpty()) {
      return onExecutors(spark, outcome.stored(), outcome.places().subList(0, partitions), schema);
    }
    Jobs.free(outcome.stored());
    Dataset<Row> result =
        local(
            spark,
            BlockReader.rows(Layout.of(schema), outcome.onDriver().iterator()).next(),
            schema);
    STORED.put(result, new WeakReference<>(null));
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
      SparkSession spark, RDD<byte[]> ranks, List<Place> homes, StructType schema) {
    List<Optional<Place>> places = homes.stream().map(Optional::of).toList();
    SourceRdd.Reader<InternalRow> reader =
        reader(new Stored<>(ranks.id(), byte[].class), Layout.of(schema));
    RDD<InternalRow> rows =
        new SourceRdd<>(spark.sparkContext(), InternalRow.class, places, reader, ranks);
    // Spark 4 moved this method to a subclass.
    List<Class<?>> signature = List.of(RDD.class, StructType.class, boolean.class);
    Dataset<Row> result =
        (Dataset<Row>)
            ScalaBridge.call(spark, "internalCreateDataFrame", signature, rows, schema, false);
    STORED.put(result, new WeakReference<>(ranks));
    return result;
  }

  /** Frees a result's blocks now, and not when the driver next collects its garbage. */
  public static void release(Dataset<?> result) {
    WeakReference<RDD<?>> stored = STORED.get(result);
    if (stored == null) {
      throw new IllegalArgumentException(
          "Cannot release this DataFrame: pass the very one that a collective returned.");
    }
    Optional.ofNullable(stored.get()).ifPresent(Jobs::free);
  }

  private static SourceRdd.Reader<InternalRow> reader(Stored<byte[]> stored, Layout layout) {
    return rank ->
        BlockReader.rows(
            layout,
            stored
                .read(rank)
                .orElseThrow(
                    () ->
                        new CollectiveException(
                            "Cannot read rank %d's part of a collective's result: it was released, or its executor was lost. Run the collective again."
                                .formatted(rank))));
  }
}
