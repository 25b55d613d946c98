package io.sparknccl.internal.shims;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.plans.logical.LocalRelation;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.types.DataTypeUtils;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.execution.QueryExecution;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.StructType;
import scala.Option;

/** Makes DataFrames of Spark's internal rows and columns, for which it has no public way. */
public final class DataFrames {
  private static final Pattern PLAIN_NAME = Pattern.compile("\\w+");

  private static final Method OF_ROWS = (Method) ScalaBridge.reflect(DataFrames::findOfRows);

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
    LogicalPlan relation =
        ScalaBridge.withArgument(emptyRelation(schema), 1, ScalaBridge.list(List.of(row)));
    relation.setAnalyzed();
    return ofPlan(spark, relation);
  }

  /** The columns have exactly that schema, which Spark would rewrite if it came from the table. */
  public static Dataset<Row> ofTable(SparkSession spark, Table table, StructType schema) {
    LogicalPlan relation = DataSourceV2Relation.create(table, Option.empty(), Option.empty());
    return ofPlan(spark, ScalaBridge.withArgument(relation, 1, attributes(schema)));
  }

  /**
   * Returns the same query with a new plan, which sees a cache made since it last ran and shares no
   * shuffle.
   */
  public static Dataset<Row> unplanned(Dataset<Row> input) {
    return ofPlan(input.sparkSession(), input.queryExecution().commandExecuted());
  }

  /**
   * As {@code select}. Spark's analyser takes milliseconds, so plain names that can mean only one
   * column go without it.
   */
  public static Dataset<Row> select(Dataset<Row> input, List<String> names) {
    LogicalPlan plan = input.queryExecution().commandExecuted();
    List<Attribute> all = Trees.output(plan);
    List<Attribute> chosen = new ArrayList<>();
    for (String name : names) {
      List<Attribute> alike = all.stream().filter(c -> c.name().equalsIgnoreCase(name)).toList();
      if (alike.size() != 1
          || !alike.get(0).name().equals(name)
          || !PLAIN_NAME.matcher(name).matches()) {
        return input.select(names.stream().map(functions::col).toArray(Column[]::new));
      }
      chosen.add(alike.get(0));
    }
    return ofPlan(input.sparkSession(), Trees.project(chosen, plan));
  }

  private static LogicalPlan emptyRelation(StructType schema) {
    return (LogicalPlan)
        ScalaBridge.reflect(
            () ->
                LocalRelation.class
                    .getMethod("fromExternalRows", ScalaBridge.SEQ, ScalaBridge.SEQ)
                    .invoke(null, attributes(schema), ScalaBridge.list(List.of())));
  }

  private static Object attributes(StructType schema) {
    return ScalaBridge.reflect(
        () -> DataTypeUtils.class.getMethod("toAttributes", StructType.class).invoke(null, schema));
  }

  @SuppressWarnings("unchecked")
  public static Dataset<Row> ofPlan(SparkSession spark, LogicalPlan plan) {
    return (Dataset<Row>) ScalaBridge.reflect(() -> OF_ROWS.invoke(null, spark, plan));
  }

  /** Spark 4 has its own Dataset beside its own SparkSession. */
  private static Method findOfRows() throws ReflectiveOperationException {
    Class<?> session = QueryExecution.class.getMethod("sparkSession").getReturnType();
    return Class.forName(session.getPackageName() + ".Dataset", true, session.getClassLoader())
        .getMethod("ofRows", session, LogicalPlan.class);
  }
}
