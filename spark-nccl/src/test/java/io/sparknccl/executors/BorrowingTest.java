package io.sparknccl.executors;

import static io.sparknccl.ReduceOp.SUM;
import static org.assertj.core.api.Assertions.assertThat;

import io.sparknccl.testing.Sessions;
import java.util.Map;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF2;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("slow")
@Tag("full")
class BorrowingTest {
  /** Eight tasks' dense totals of the second column would not fit in the heap together. */
  @Test
  void tasksTakeTurnsForTheTotalsOfEveryColumn() {
    SparkSession spark =
        Sessions.cluster(
            1,
            Map.of(
                "spark.master",
                "local-cluster[1,8,1024]",
                "spark.executor.cores",
                "8",
                "spark.task.maxFailures",
                "1"));
    UDF2<Long, Integer, Vector> comb =
        (id, length) ->
            Vectors.sparse(
                length,
                IntStream.range(0, length / 200).map(i -> 200 * i + id.intValue()).toArray(),
                DoubleStream.generate(() -> 1).limit(length / 200).toArray());
    spark.udf().register("comb", comb, SQLDataTypes.VectorType());
    spark.conf().set("spark.nccl.pack.gpu", false);
    Dataset<Row> rows =
        spark.range(0, 160, 1, 8).selectExpr("comb(id, 200000) small", "comb(id, 18000000) large");
    Row sums = Sessions.group(spark, 1).allReduce(rows, SUM, "small", "large").first();
    assertThat(sums.<Vector>getAs(0).numNonzeros()).isEqualTo(160_000);
    assertThat(sums.<Vector>getAs(1).numNonzeros()).isEqualTo(14_400_000);
  }
}
