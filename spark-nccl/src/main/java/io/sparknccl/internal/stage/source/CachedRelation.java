package io.sparknccl.internal.stage.source;

import io.sparknccl.internal.shims.DataFrames;
import io.sparknccl.internal.stage.storage.Manifest;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SQLContext;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.execution.datasources.LogicalRelation;
import org.apache.spark.sql.sources.BaseRelation;
import org.apache.spark.sql.sources.TableScan;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * What a cached table's DataFrame scans. Spark asks for the rows each time that it plans a query,
 * so a query after {@code uncache} plans the input anew, and shares no shuffle with the table.
 */
final class CachedRelation extends BaseRelation implements TableScan {
  private final CachedTable table;
  private final Dataset<Row> input;

  CachedRelation(CachedTable table, Dataset<Row> input) {
    this.table = table;
    this.input = input;
  }

  /** Returns the table that a plan is a scan of, open or not, or null. */
  static @Nullable CachedTable behind(LogicalPlan plan) {
    return plan instanceof LogicalRelation scan && scan.relation() instanceof CachedRelation own
        ? own.table
        : null;
  }

  @Override
  public SQLContext sqlContext() {
    return input.sparkSession().sqlContext();
  }

  @Override
  public StructType schema() {
    return input.schema();
  }

  @Override
  public long sizeInBytes() {
    return table
        .manifests()
        .map(all -> all.stream().mapToLong(Manifest::bytes).sum())
        .orElseGet(super::sizeInBytes);
  }

  /** The rows are Spark's internal ones already. */
  @Override
  public boolean needConversion() {
    return false;
  }

  @Override
  @SuppressWarnings("unchecked")
  public RDD<Row> buildScan() {
    RDD<?> rows =
        table.isOpen() ? table.rows() : DataFrames.unplanned(input).queryExecution().toRdd();
    return (RDD<Row>) rows;
  }

  @Override
  public String toString() {
    return "spark-nccl cached table";
  }
}
