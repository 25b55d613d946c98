package io.sparknccl.cli;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparknccl.ReduceOp;
import java.util.Map;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;

class SparkAnswerTest {
  @Test
  void aWrongResultDoesNotPass() {
    SparkSession spark =
        SparkSession.builder().master("local").config("spark.ui.enabled", "false").getOrCreate();
    try {
      Dataset<Row> input = spark.range(4).selectExpr("id / 2 half", "array(id) list");
      SparkAnswer.check(input, ReduceOp.SUM, spark.sql("select 3d, array(6L)").first());
      assertThatThrownBy(
              () ->
                  SparkAnswer.check(
                      input, ReduceOp.SUM, spark.sql("select 3.0001d, array(6L)").first()))
          .hasMessageContaining("half has 3.0001");
      assertThatThrownBy(
              () ->
                  SparkAnswer.check(input, ReduceOp.SUM, spark.sql("select 3d, array(7L)").first()))
          .hasMessageContaining("list has 7");
      Dataset<Row> keyed = spark.range(4).selectExpr("if(id < 2, null, 'a') k", "array(id) list");
      String other = "select null k, array(1L) list";
      SparkAnswer.checkByKey(
          keyed, 1, ReduceOp.SUM, spark.sql(other + " union all select 'a', array(5L)"));
      Map.of(
              " union all select 'a', array(6L)", "list has 6",
              " union all select 'b', array(5L)", "row",
              " union all select 'a', array(5L) from range(2)", "no single row")
          .forEach(
              (rest, message) ->
                  assertThatThrownBy(
                          () ->
                              SparkAnswer.checkByKey(
                                  keyed, 1, ReduceOp.SUM, spark.sql(other + rest)))
                      .isInstanceOf(IllegalStateException.class)
                      .hasMessageContaining(message));
    } finally {
      spark.stop();
    }
  }
}
