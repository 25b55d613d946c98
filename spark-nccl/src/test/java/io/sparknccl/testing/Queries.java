package io.sparknccl.testing;

import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.expr;
import static org.apache.spark.sql.functions.lit;
import static org.assertj.core.api.Assertions.assertThat;

import io.sparknccl.internal.aggregate.GroupBy;
import io.sparknccl.internal.aggregate.Measure;
import io.sparknccl.internal.aggregate.query.SplitQuery;
import io.sparknccl.internal.table.OnError;
import io.sparknccl.spark.SparkCollectives;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/** Answers aggregate queries as far as the back end allows. */
public final class Queries {
  private Queries() {}

  /**
   * On NCCL this is {@code aggregate}, which must have run on the GPUs. On TCP it tests only the
   * planning: the query is split as for GPUs, and Spark computes each measure by its definition.
   */
  public static Dataset<Row> answer(SparkCollectives group, Dataset<Row> query) {
    if (Sessions.ON_GPU) {
      Dataset<Row> result = group.aggregate(query);
      assertThat(group.lastMetrics()).as("%s", group.explain(query)).isPresent();
      return result;
    }
    SplitQuery split = SplitQuery.of(query);
    GroupBy groupBy = split.groupBy();
    List<String> measures =
        groupBy.measures().stream()
            .flatMap(m -> columnsOf(m, groupBy.input(), "").stream())
            .toList();
    StructField[] fields = groupBy.resultSchema().fields();
    List<Column> columns = new ArrayList<>();
    for (int i = 0; i < measures.size(); i++) {
      StructField field = fields[groupBy.keys() + i];
      Column value = expr(measures.get(i)).cast(field.dataType());
      columns.add(
          field.nullable() ? value : functions.coalesce(value, lit(0).cast(field.dataType())));
    }
    Column[] keys =
        IntStream.range(0, groupBy.keys()).mapToObj(i -> col("input" + i)).toArray(Column[]::new);
    Dataset<Row> measured =
        split
            .input()
            .groupBy(keys)
            .agg(lit(0).as("unused"), columns.toArray(Column[]::new))
            .drop("unused");
    return split.finish(
        query.sparkSession().createDataFrame(measured.rdd(), groupBy.resultSchema()));
  }

  private static List<String> columnsOf(Measure measure, StructType input, String distinct) {
    if (measure instanceof Measure.Count count) {
      return List.of(
          count.input() == Measure.NONE ? "count(*)" : "count(input" + count.input() + ")");
    } else if (measure instanceof Measure.RealSum sum) {
      int scale =
          input.fields()[sum.input()].dataType() instanceof DecimalType decimal
              ? decimal.scale()
              : 0;
      return List.of(
          "sum(%s double(input%d * %d))"
              .formatted(distinct, sum.input(), (long) Math.pow(10, scale)));
    } else if (measure instanceof Measure.ExactSum sum) {
      return List.of(
          "%s(%s input%d)"
              .formatted(
                  sum.overflow() == OnError.NULL ? "try_sum" : "sum", distinct, sum.input()));
    } else if (measure instanceof Measure.Extreme extreme) {
      return List.of((extreme.largest() ? "max" : "min") + "(input" + extreme.input() + ")");
    } else if (measure instanceof Measure.Percentile percentile) {
      return List.of(
          "percentile(input%d, %sd)".formatted(percentile.input(), percentile.fraction()));
    } else if (measure instanceof Measure.Moments moments && moments.y() == Measure.NONE) {
      String x = distinct + " input" + moments.x();
      return List.of("count(" + x + ")", "count(%s) * var_pop(%s)".formatted(x, x));
    } else if (measure instanceof Measure.Moments moments) {
      return Stream.of("regr_count(Y, X)", "regr_sxx(Y, X)", "regr_syy(Y, X)", "regr_sxy(Y, X)")
          .map(sql -> sql.replace("X", "input" + moments.x()).replace("Y", "input" + moments.y()))
          .toList();
    }
    Measure.Distinct of = (Measure.Distinct) measure;
    return of.measure() instanceof Measure.Count
        ? List.of(
            of.inputs().stream()
                .map(i -> "input" + i)
                .collect(
                    Collectors.joining(
                        ", ",
                        "count(distinct struct(",
                        ")) filter (where input" + of.inputs().get(0) + " is not null)")))
        : columnsOf(of.measure(), input, "distinct");
  }
}
