package io.sparknccl.internal.shims;

import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;
import org.apache.spark.sql.types.StructType;
import scala.Option;

/** Makes DataFrames of Spark's internal rows and columns, for which it has no public way. */
public final class DataFrames {
  private DataFrames() {}

  @SuppressWarnings("unchecked")
  public static Dataset<Row> ofRows(SparkSession spark, RDD<InternalRow> rows, StructType schema) {
    // Spark 4 moved this method to a subclass.
    List<Class<?>> signature = List.of(RDD.class, StructType.class, boolean.class);
    return (Dataset<Row>)
        ScalaBridge.call(spark, "internalCreateDataFrame", signature, rows, schema, false);
  }

  /**
   * Returns a local relation, which is collected without a job. The public way to make one goes
   * through external rows, which copies arrays element by element and shifts some old dates.
   */
  public static Dataset<Row> ofOneRow(SparkSession spark, InternalRow row, StructType schema) {
    Dataset<Row> empty = spark.createDataFrame(List.<Row>of(), schema);
    LogicalPlan relation = empty.queryExecution().logical();
    return ofPlan(empty, withSecondArgument(relation, ScalaBridge.list(Optional.of(row))));
  }

  /** The columns have exactly that schema, which Spark would rewrite if it came from the table. */
  public static Dataset<Row> ofTable(SparkSession spark, Table table, StructType schema) {
    Dataset<Row> empty = spark.createDataFrame(List.<Row>of(), schema);
    LogicalPlan relation = DataSourceV2Relation.create(table, Option.empty(), Option.empty());
    Object columns = ScalaBridge.call(empty.queryExecution().logical(), "output", List.of());
    return ofPlan(empty, withSecondArgument(relation, columns));
  }

  /** The constructors' arguments differ by version, but not in their first two. */
  private static LogicalPlan withSecondArgument(LogicalPlan plan, Object value) {
    Object[] arguments = new Object[plan.productArity()];
    Arrays.setAll(arguments, plan::productElement);
    arguments[1] = value;
    return plan.makeCopy(arguments);
  }

  @SuppressWarnings("unchecked")
  private static Dataset<Row> ofPlan(Dataset<Row> sibling, LogicalPlan plan) {
    SparkSession spark = sibling.sparkSession();
    List<Class<?>> signature = List.of(spark.getClass(), LogicalPlan.class);
    return (Dataset<Row>) ScalaBridge.call(sibling, "ofRows", signature, spark, plan);
  }
}
