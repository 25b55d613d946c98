package io.sparknccl.contract;

import static io.sparknccl.ReduceOp.SUM;
import static io.sparknccl.testing.Sources.took;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparknccl.CollectiveException;
import io.sparknccl.Phase;
import io.sparknccl.ReduceOp;
import io.sparknccl.spark.RankContext;
import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Rows;
import io.sparknccl.testing.Sessions;
import io.sparknccl.testing.Sources;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Function;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF0;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.util.LongAccumulator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Contract
class CacheTest {
  private final SparkSession spark = Sessions.contract();
  private final SparkCollectives group = Sessions.group(spark, 2);
  private final LongAccumulator reads = spark.sparkContext().longAccumulator();

  /** 100 rows in 5 partitions, whose column `noise` differs each time that they are read. */
  private Dataset<Row> counted() {
    LongAccumulator counter = reads;
    UDF0<Integer> noise =
        () -> {
          counter.add(1);
          return ThreadLocalRandom.current().nextInt();
        };
    return spark
        .range(0, 100, 1, 5)
        .withColumn(
            "noise", functions.udf(noise, DataTypes.IntegerType).asNondeterministic().apply());
  }

  @Test
  void everyReadSeesTheRowsOfOneReadUntilUncache() {
    Dataset<Row> table = group.cache(counted());
    assertThat(reads.value()).isEqualTo(100);
    List<String> rows = Rows.of(table);
    assertThat(Rows.of(table)).hasSize(100).isEqualTo(rows);
    assertThat(Rows.byPartition(took("cache", group, group.allGather(table))))
        .containsExactly(rows, rows);
    assertThat(group.lastMetrics().orElseThrow().ranks())
        .allMatch(rank -> rank.bytes(Phase.READ) == 0);
    for (Dataset<Row> derived :
        List.of(
            table.filter("id >= 40"),
            table.selectExpr("id % 7 + noise / 2 noise"),
            table.join(table.select("id"), "id"))) {
      assertThat(Rows.of(group.allReduce(derived, SUM, "noise")))
          .isEqualTo(Rows.of(derived.selectExpr("sum(noise)")));
    }
    assertThatThrownBy(() -> group.mapRanks(table, table.schema(), rank -> null))
        .isInstanceOf(CollectiveException.class);
    assertThat(Rows.of(took("cache", group, group.allGather(table))).subList(0, 100))
        .isEqualTo(rows);
    assertThat(reads.value()).isEqualTo(100);

    group.uncache(table);
    group.uncache(table);
    assertThat(Rows.of(table)).hasSize(100).isNotEqualTo(rows);
    took("rows", group, group.allReduce(table, SUM, "noise"));
    assertThat(reads.value()).isEqualTo(300);
    assertThat(storedTables()).isZero();
  }

  @Test
  void closingTheGroupFreesItsTables() {
    Dataset<Row> table;
    try (SparkCollectives own = SparkCollectives.builder(spark).ranks(2).build()) {
      table = own.cache(counted());
      assertThat(storedTables()).isOne();
    }
    assertThat(storedTables()).isZero();
    assertThat(Rows.of(table)).hasSize(100);
    assertThat(reads.value()).isEqualTo(200);
  }

  @Test
  void aFreshReadOfOverwrittenFilesIsNotAnsweredFromIt(@TempDir Path folder) {
    String path = folder.resolve("data").toString();
    spark.range(10).write().parquet(path);
    Dataset<Row> table = took(Sources.PARQUET, group, group.cache(spark.read().parquet(path)));
    spark.range(4).write().mode("overwrite").parquet(path);
    assertThat(
            Rows.of(
                took(
                    Sources.PARQUET,
                    group,
                    group.allReduce(spark.read().parquet(path), SUM, "id"))))
        .containsExactly("(6)");
    assertThat(Rows.of(took("cache", group, group.allReduce(table, SUM, "id"))))
        .containsExactly("(45)");
    assertThat(table.count()).isEqualTo(10);
    group.uncache(table);
  }

  @Test
  void partitionIGoesToRankIAndOtherRanksReloadAndSayWhy() {
    Dataset<Row> input = spark.range(0, 9, 1, 3).toDF();
    Dataset<Row> table = group.cache(input);
    SparkCollectives three = Sessions.group(spark, 3);
    assertThat(
            Rows.byPartition(
                took(
                    "cache", three, three.mapRanks(table, table.schema(), RankContext::partition))))
        .isEqualTo(Rows.byPartition(input));
    assertThat(three.lastMetrics().orElseThrow().sourceReason())
        .contains("cached for 2 ranks and this call has 3");
    group.uncache(table);
  }

  @Test
  void anyInputCanBeCachedAndAFailureLeavesNothing() {
    Dataset<Row> ids = spark.range(0, 6, 1, 2).toDF();
    Dataset<Row> first = group.cache(ids);
    for (Dataset<Row> input :
        List.of(
            ids.filter("false"),
            ids.select(),
            ids.select("id", "id"),
            ids.repartition(3),
            first.filter("id > 1"))) {
      Dataset<Row> table = group.cache(input);
      assertThat(table.schema()).isEqualTo(input.schema());
      assertThat(Rows.of(table)).containsExactlyInAnyOrderElementsOf(Rows.of(input));
      assertThat(Rows.byPartition(group.allGather(table))).containsOnly(Rows.of(table));
      group.uncache(table);
    }
    group.uncache(first);
    assertThatThrownBy(() -> group.cache(ids.filter("assert_true(id < 5, 'bad row') is null")))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContaining("bad row");
    assertThatThrownBy(() -> group.uncache(ids))
        .hasMessageContaining("the very one that cache returned");
    assertThat(storedTables()).isZero();
  }

  @Test
  void sparkReadsAResultOfPlainTypesAsColumns() {
    Dataset<Row> input =
        spark.range(3).selectExpr("id", "if(id = 1, null, string(id)) text", "id / 4.0 d");
    Dataset<Row> result = group.allGather(input);
    assertThat(result.schema()).isEqualTo(input.schema());
    assertThat(Rows.byPartition(result)).containsOnly(Rows.of(input));
    assertThat(result.queryExecution().executedPlan().toString()).contains("ColumnarToRow");
  }

  @Test
  void columnsThatShareANameKeepTheirTypes() {
    Dataset<Row> input =
        spark
            .range(1, 3)
            .selectExpr(
                "cast(id as decimal(10,2)) a", "cast(id as decimal(12,5)) a", "double(id) A");
    Dataset<Row> table = group.cache(input);
    Function<Dataset<Row>, List<String>> use =
        rows ->
            Rows.of(rows.toDF("p", "q", "r").filter("p > 1").selectExpr("p + 1", "q").distinct());
    assertThat(use.apply(group.allGather(table))).isEqualTo(use.apply(input));
    assertThat(use.apply(table)).isEqualTo(use.apply(input));
    group.uncache(table);
  }

  @Test
  void afterUncacheEvenAShuffledInputIsReadAgain(@TempDir Path folder) throws IOException {
    Path file = Files.writeString(folder.resolve("n.csv"), "1\n2\n");
    SparkSession other = spark.newSession();
    Dataset<Row> table =
        group.cache(other.read().schema("n int").csv(file.toString()).repartition(2));
    assertThat(table.sparkSession()).isSameAs(other);
    assertThat(
            other
                .range(1L << 40)
                .join(table, functions.expr("id = n"))
                .queryExecution()
                .executedPlan()
                .toString())
        .contains("BroadcastHashJoin");
    Files.writeString(file, "7\n8\n");
    assertThat(Rows.of(group.allReduce(table, ReduceOp.SUM, "n"))).containsExactly("(3)");
    group.uncache(table);
    assertThat(Rows.of(group.allReduce(table, ReduceOp.SUM, "n"))).containsExactly("(15)");
    assertThat(Rows.of(table.selectExpr("sum(n)"))).containsExactly("(15)");
  }

  private long storedTables() {
    return JavaSparkContext.fromSparkContext(spark.sparkContext())
        .getPersistentRDDs()
        .values()
        .stream()
        .filter(rdd -> "spark-nccl cached table".equals(rdd.name()))
        .count();
  }
}
