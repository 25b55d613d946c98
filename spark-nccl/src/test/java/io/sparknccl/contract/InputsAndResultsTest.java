package io.sparknccl.contract;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparknccl.CollectiveException;
import io.sparknccl.ReduceOp;
import io.sparknccl.spark.RankContext;
import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Rows;
import io.sparknccl.testing.Sessions;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.LongAccumulator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Contract
class InputsAndResultsTest {
  private final SparkSession spark = Sessions.contract();
  private final SparkCollectives group = Sessions.group(spark, 2);

  @ParameterizedTest
  @ValueSource(
      strings = {
        "no partitions",
        "no rows",
        "mostly empty",
        "1 partition",
        "500 partitions",
        "union",
        "coalesce",
        "join",
        "earlier result",
        "cached"
      })
  void anyInputWorks(String kind) {
    Dataset<Row> ids = spark.range(0, 1000, 1, 5).toDF();
    Dataset<Row> input =
        switch (kind) {
          case "no partitions" -> ids.filter("false");
          case "no rows" -> ids.filter("id < 0");
          case "mostly empty" -> ids.filter("id = 777");
          case "1 partition" -> ids.repartition(1);
          case "500 partitions" -> spark.range(0, 1000, 1, 500).toDF();
          case "union" -> ids.union(ids.filter("id > 900"));
          case "coalesce" -> ids.coalesce(2);
          case "join" -> ids.join(ids.selectExpr("id % 50 id").hint("merge"), "id");
          case "earlier result" -> group.allGather(ids);
          default -> ids.selectExpr("id * 3 id").cache();
        };
    List<String> rows = Rows.of(input);
    assertThat(Rows.of(group.allReduce(input, ReduceOp.SUM, "id")))
        .isEqualTo(Rows.of(input.selectExpr("sum(id)")));
    assertThat(Rows.byPartition(group.allGather(input)))
        .hasSize(2)
        .allSatisfy(p -> assertThat(p).containsExactlyInAnyOrderElementsOf(rows));
    assertThat(Rows.of(group.mapRanks(input, input.schema(), RankContext::partition)))
        .containsExactlyInAnyOrderElementsOf(rows);
    input.unpersist();
  }

  @Test
  void aResultIsAnOrdinaryDataFrameAndItsCollectiveRunsOnce(@TempDir Path folder) {
    LongAccumulator runs = spark.sparkContext().longAccumulator();
    Dataset<Row> ids = spark.range(0, 10, 1, 2).toDF();
    Dataset<Row> result;
    try (SparkCollectives own = SparkCollectives.builder(spark).ranks(2).build()) {
      result =
          own.mapRanks(
              ids,
              ids.schema(),
              rank -> {
                runs.add(1);
                return rank.partition();
              });
    }
    assertThat(runs.value()).isEqualTo(2);
    System.gc();

    result.show(1);
    assertThat(result.first().getLong(0)).isZero();
    assertThat(result.limit(7).count()).isEqualTo(7);
    assertThat(result.union(result).count()).isEqualTo(20);
    assertThat(Rows.of(result.coalesce(1))).hasSize(10);
    assertThat(result.join(result, "id").count()).isEqualTo(10);
    assertThat(result.cache().count()).isEqualTo(10);
    result.unpersist();
    String path = folder.resolve("out").toString();
    result.write().parquet(path);
    assertThat(Rows.of(spark.read().parquet(path)))
        .containsExactlyInAnyOrderElementsOf(Rows.of(ids));
    assertThat(runs.value()).isEqualTo(2);
  }

  @Test
  void aReleasedResultIsAnErrorAndNeverMissingRows() {
    Dataset<Row> result = group.allGather(spark.range(4).toDF());
    SparkCollectives.release(result);
    assertThatThrownBy(result::count).hasMessageContaining("it was released");
    assertThatThrownBy(() -> SparkCollectives.release(result.limit(1)))
        .isInstanceOf(IllegalArgumentException.class);
  }

  @ParameterizedTest
  @ValueSource(strings = {"0", "16m"})
  void theRowOfAnAllReduceIsAnOrdinaryDataFrameWhereverItIsKept(
      String limit, @TempDir Path folder) {
    Dataset<Row> input =
        spark.range(4).selectExpr("id", "array(id, -id) pair", "date'1582-10-10' gap");
    try (SparkCollectives own =
        Sessions.group(spark, 2, Map.of("spark.nccl.driverResultSize", limit))) {
      Dataset<Row> total = own.allReduce(input, ReduceOp.MAX, "*");
      assertThat(total.isLocal()).isEqualTo(!limit.equals("0"));
      assertThat(Rows.of(total.selectExpr("id", "pair", "string(gap)")))
          .containsExactly("(3,[3, 0],'1582-10-10')");
      assertThat(total.union(total).coalesce(1).join(total, "id").count()).isEqualTo(2);
      assertThat(total.cache().limit(1).count()).isEqualTo(1);
      total.unpersist();
      String path = folder.resolve("out").toString();
      total.select("id").write().parquet(path);
      assertThat(Rows.of(spark.read().parquet(path))).containsExactly("(3)");
      SparkCollectives.release(total);
    }
  }

  @Test
  void anUnreachableResultIsFreed() throws InterruptedException {
    JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
    List<Dataset<Row>> results = new ArrayList<>(List.of(group.allGather(spark.range(4).toDF())));
    int id = Collections.max(context.getPersistentRDDs().keySet());
    System.gc();
    assertThat(context.getPersistentRDDs()).containsKey(id);
    assertThat(results).hasSize(1);
    results.clear();
    for (int tries = 0; tries < 50 && context.getPersistentRDDs().containsKey(id); tries++) {
      System.gc();
      Thread.sleep(100);
    }
    assertThat(context.getPersistentRDDs()).doesNotContainKey(id);
  }

  @Test
  void packedInputIsFreedHoweverTheCallEnds() {
    Dataset<Row> ids = spark.range(4).toDF();
    Dataset<Row> kept = group.allGather(ids);
    assertThatThrownBy(() -> group.mapRanks(ids, ids.schema(), rank -> null))
        .isInstanceOf(CollectiveException.class);
    assertThatThrownBy(() -> group.allGather(ids.filter("assert_true(id < 2, 'bad row') is null")))
        .hasMessageContainingAll("Cannot read the input", "bad row");
    assertThat(JavaSparkContext.fromSparkContext(spark.sparkContext()).getPersistentRDDs().values())
        .extracting(JavaRDD::name)
        .contains("spark-nccl allGather result")
        .noneMatch(name -> name.endsWith(" input"));
    SparkCollectives.release(kept);
  }

  @Test
  void aCacheThatACallFillsSeesTheSessionsSettings() {
    SparkSession lenient = spark.newSession();
    lenient.conf().set("spark.sql.mapKeyDedupPolicy", "LAST_WIN");
    Dataset<Row> input = lenient.range(4).selectExpr("map_values(map(id, 0, id, 1)) v").cache();
    assertThat(Rows.of(group.allReduce(input, ReduceOp.SUM, "v"))).containsExactly("([4])");
    input.unpersist();
  }

  @Test
  void rowsUseTheSessionsDateClasses() {
    Dataset<Row> dates = spark.sql("select date'2020-02-29' day");
    try (SparkCollectives modern =
        Sessions.group(spark, 1, Map.of("spark.sql.datetime.java8API.enabled", "true"))) {
      modern.mapRanks(
          dates,
          dates.schema(),
          rank -> {
            assertThat(rank.partition().rows().iterator().next().get(0))
                .isEqualTo(java.time.LocalDate.of(2020, 2, 29));
            return rank.partition();
          });
    }
  }
}
