package io.sparknccl.internal.stage.source;

import io.sparknccl.internal.shims.DataFrames;
import io.sparknccl.internal.shims.ScalaBridge;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Optional;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.SpecificInternalRow;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.columnar.CachedBatch;
import org.apache.spark.sql.execution.QueryExecution;
import org.apache.spark.sql.execution.SQLExecutionRDD;
import org.apache.spark.sql.execution.columnar.ColumnAccessor;
import org.apache.spark.sql.execution.columnar.DefaultCachedBatch;
import org.apache.spark.sql.execution.columnar.DefaultCachedBatchSerializer;
import org.apache.spark.sql.execution.columnar.InMemoryRelation;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/**
 * A DataFrame's internal rows. Spark's scan of a cached DataFrame copies every value into a row,
 * which for long vectors costs more than summing them, so plain columns of a cache are read where
 * they lie.
 *
 * @param rows each valid until the next is asked for
 * @param lasting whether the arrays in a row stay valid for good, as a cache's do
 */
public record InputRows(RDD<InternalRow> rows, boolean lasting) {

  /** Refuses a stream, for the call of that name. */
  public static void checkNotStreaming(Dataset<?> input, String call) {
    if (input.isStreaming()) {
      throw new IllegalArgumentException(
          "Invalid input: it is a stream. Call " + call + " inside foreachBatch.");
    }
  }

  /**
   * Plans the input.
   *
   * @param input as {@link DataFrames#unplanned} returns it
   */
  public static InputRows of(Dataset<Row> input) {
    // Code generation reads the settings of the thread's active session, which may be another.
    return input.sparkSession().withActive(() -> plan(input));
  }

  private static InputRows plan(Dataset<Row> input) {
    QueryExecution query = input.queryExecution();
    StructType schema = input.schema();
    boolean worthwhile =
        Arrays.stream(schema.fields()).allMatch(field -> isPlain(field.dataType()))
            && Arrays.stream(schema.fields())
                .anyMatch(field -> !(field.dataType() instanceof NumericType));
    Optional<RDD<InternalRow>> cached =
        worthwhile ? fromCache(query.optimizedPlan(), schema) : Optional.empty();
    // The wrapper gives the session's settings to tasks that still have to fill the cache.
    return cached.isPresent()
        ? new InputRows(
            new SQLExecutionRDD(cached.get(), input.sparkSession().sessionState().conf()), true)
        : new InputRows(query.toRdd(), false);
  }

  private static boolean isPlain(DataType type) {
    return type instanceof NumericType
        || type instanceof ArrayType
        || type.equals(SQLDataTypes.VectorType());
  }

  private static Optional<RDD<InternalRow>> fromCache(LogicalPlan plan, StructType schema) {
    LogicalPlan source = plan instanceof Project project ? project.child() : plan;
    if (!(source instanceof InMemoryRelation cache)
        || !cache
            .cacheBuilder()
            .serializer()
            .getClass()
            .equals(DefaultCachedBatchSerializer.class)) {
      return Optional.empty();
    }
    List<Object> stored = outputIds(cache);
    int[] columns = ids(plan).stream().mapToInt(stored::indexOf).toArray();
    if (Arrays.stream(columns).anyMatch(column -> column < 0)) {
      return Optional.empty();
    }
    return Optional.of(
        ScalaBridge.mapPartitions(
            cache.cacheBuilder().cachedColumnBuffers(),
            InternalRow.class,
            batches -> new CachedRows(batches, schema, columns)));
  }

  private static List<Object> outputIds(LogicalPlan plan) {
    return ScalaBridge.callForSeq(plan, "output", Attribute.class).stream()
        .<Object>map(Attribute::exprId)
        .toList();
  }

  /** The ids of the columns that a plan shows; any other expression stands for itself. */
  private static List<Object> ids(LogicalPlan plan) {
    return ScalaBridge.callForSeq(
            plan, plan instanceof Project ? "projectList" : "output", Object.class)
        .stream()
        .map(column -> column instanceof Alias alias ? alias.child() : column)
        .map(column -> column instanceof Attribute attribute ? attribute.exprId() : column)
        .toList();
  }

  private static final class CachedRows implements Iterator<InternalRow> {
    private final Iterator<CachedBatch> batches;
    private final StructField[] fields;
    private final int[] columns;
    private final ColumnAccessor[] accessors;
    private final InternalRow row;
    private int left;

    CachedRows(Iterator<CachedBatch> batches, StructType schema, int[] columns) {
      this.batches = batches;
      this.fields = schema.fields();
      this.columns = columns;
      this.accessors = new ColumnAccessor[columns.length];
      this.row = new SpecificInternalRow(schema);
    }

    @Override
    public boolean hasNext() {
      while (left == 0 && batches.hasNext()) {
        DefaultCachedBatch batch = (DefaultCachedBatch) batches.next();
        Arrays.setAll(
            accessors,
            i ->
                ColumnAccessor.apply(
                    fields[i].dataType(), ByteBuffer.wrap(batch.buffers()[columns[i]])));
        left = batch.numRows();
      }
      return left > 0;
    }

    @Override
    public InternalRow next() {
      if (!hasNext()) {
        throw new NoSuchElementException();
      }
      left--;
      for (int i = 0; i < accessors.length; i++) {
        accessors[i].extractTo(row, i);
      }
      return row;
    }
  }
}
