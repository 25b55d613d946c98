package io.sparknccl.contract;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import io.sparknccl.CollectiveException;
import io.sparknccl.ReduceOp;
import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Answers;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Logs;
import io.sparknccl.testing.Queries;
import io.sparknccl.testing.RandomQueries;
import io.sparknccl.testing.Rows;
import io.sparknccl.testing.Sessions;
import io.sparknccl.testing.Sources;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Observation;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * How queries are planned, and which are left to Spark. See {@link Queries#answer} for what runs.
 */
@Contract
class AggregateTest {
  private final SparkSession spark = Sessions.contract().newSession();
  private final SparkCollectives group = Sessions.group(Sessions.contract(), 2);

  @BeforeEach
  void makeTable() {
    spark.conf().set("spark.sql.codegen.wholeStage", false);
    spark.conf().set("spark.sql.adaptive.enabled", false);
    spark.conf().set("spark.sql.shuffle.partitions", 1);
    spark
        .range(0, 20, 1, 2)
        .selectExpr(
            "id", "nullif(id % 4, 3) k", "string(id % 3) s", "cast(id / 8 as decimal(7,2)) d")
        .createOrReplaceTempView("t");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "select k + 1 key, sum(d) / count(*), 7, max(s) || '!' from t group by k having min(id) > 0",
        "select distinct_count key from (select count(distinct s) distinct_count from t)",
        "with u as (select k, d * 2 e from t) select k key, avg(e), (select max(e) from u) from u group by all",
        "select k key, rank() over (order by sum(id)) from t group by k",
        "select n key, count(*) from (select k, count(*) n from t join (select s, max(id) from t group by s) using (s) group by k) group by n",
        "select sum(d), avg(d), count(*), min(s), stddev(id), corr(id, k), median(id), count(distinct k) from t where id < 0",
        "select k key, sum(k), avg(k), var_samp(k), covar_pop(k, id), percentile(k, array(0.5)) from t group by 1",
        "select 'all' key, count(*) from t where id < 0 group by 1",
        "select s key from t group by s",
        "select * from (select k + 1 key, s key2, count(*) n from t group by k, s) where key > 1 and (n > 1 or key2 = '0')",
        "select * from (select k key, sum(id) from t group by k order by key desc limit 2) where key < 2",
        "select * from (select k key, sum(sum(id)) over () from t group by k) where key = 1",
        "select k key, sum(if(k = 0, raise_error('no'), id)) from t group by k having k > 0 and count(*) > 1",
      })
  void theResultIsSparks(String sql) {
    Answers.assertSame(Queries.answer(group, spark.sql(sql)), spark.sql(sql), sql);
  }

  @Test
  void havingGuardsADivision() {
    Dataset<Row> grouped =
        spark.sql("select sum(id) / sum(k) from t group by k having sum(k) <> 0");
    assertThat(Rows.of(Queries.answer(group, grouped))).containsExactlyInAnyOrder("(9.0)", "(5.0)");
    Dataset<Row> keyless = spark.sql("select sum(id) / min(k) from t having min(k) <> 0");
    assertThat(Rows.of(Queries.answer(group, keyless))).isEmpty();
  }

  @Test
  void sparkSortsAndLimitsTheGroups() {
    Dataset<Row> query = spark.sql("select k from t group by k order by sum(id) desc limit 3");
    assertThat(Rows.of(Queries.answer(group, query))).containsExactly("(null)", "(2)", "(1)");
  }

  @Test
  void aKeyKeepsItsMetadata() {
    Dataset<Row> query =
        spark
            .table("t")
            .selectExpr("cast(struct(k) as struct<key: bigint comment 'kept'>) st")
            .groupBy("st.key")
            .count();
    Answers.assertSame(Queries.answer(group, query), query, "a field as the key");
  }

  @Test
  void anObservationIsNotCompletedByAnAttemptThatSparkTakesOver() throws Exception {
    Observation seen = new Observation();
    Dataset<Row> query =
        spark
            .table("t")
            .observe(seen, functions.expr("count(*) n"))
            .groupBy("s")
            .agg(functions.expr("sum(1 / id)"), functions.expr("count(*) n"))
            .select("n");
    assertThat(Rows.of(group.aggregate(query))).hasSize(3);
    assertThat(Rows.observed(seen)).containsEntry("n", 20L);
  }

  @Test
  @Tag("full")
  void aResultCanBeJoinedToItsInput() {
    Dataset<Row> table = spark.table("t");
    Dataset<Row> query = table.groupBy("k").agg(functions.max("id").as("last"));
    Dataset<Row> result = Queries.answer(group, query);
    assertThat(Rows.of(table.join(result, "k").filter("id = last").select("id")))
        .containsExactlyInAnyOrder("(16)", "(17)", "(18)");
    assertThat(Rows.of(result.join(query.toDF("k", "sparks"), "k").filter("last = sparks")))
        .hasSize(3);
  }

  static IntStream seeds() {
    return IntStream.range(0, Sessions.QUICK ? 1 : 4);
  }

  @ParameterizedTest(name = "seed {0}")
  @MethodSource("seeds")
  void seededQueriesHaveSparksResults(int seed, @TempDir Path folder) {
    boolean ansi = seed % 2 == 0;
    spark.conf().set("spark.sql.ansi.enabled", ansi);
    spark.conf().set("spark.sql.datetime.java8API.enabled", true);
    RandomQueries queries = new RandomQueries(seed);
    Sources.parquet(queries.table(spark, 2), folder).createOrReplaceTempView("random");
    for (int i = 0; i < (Sessions.QUICK ? 2 : 6); i++) {
      String sql = queries.grouped("random", ansi);
      Answers.assertSame(Queries.answer(group, spark.sql(sql)), spark.sql(sql), sql);
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "select k, count(*) from t group by rollup(k) | a rollup",
        "select size(collect_set(s)) from t | only Spark computes collect_set",
        "select array(k), count(*) from t group by 1 | array<bigint>",
        "select percentile(id, 0.5, 2) from t | only Spark computes percentile",
        "select id from t | no aggregate",
        "select now() = max(now()) from t | the current time",
      })
  void sparkRunsWhatTheGpusCannotAndOneLineSaysWhy(String sql, String reason) {
    Dataset<Row> query = spark.sql(sql);
    assertThat(group.explain(query)).contains("Spark runs the whole query", reason);
    group.allReduce(spark.table("t"), ReduceOp.SUM, "id");
    List<Dataset<Row>> result = new ArrayList<>();
    assertThat(Logs.warningsOf(() -> result.add(group.aggregate(query))))
        .singleElement()
        .asString()
        .contains("Spark runs this query", Sessions.ON_GPU ? reason : "no GPUs");
    assertThat(group.lastMetrics()).isEmpty();
    assertThat(Rows.of(result.get(0))).containsExactlyInAnyOrderElementsOf(Rows.of(query));
    SparkCollectives.release(result.get(0));
  }

  @Test
  void aCollatedKeyIsLeftToSpark() {
    assumeFalse(spark.version().startsWith("3."));
    assertThat(group.explain(spark.sql("select count(*) from t group by collate(s, 'UTF8_LCASE')")))
        .contains("Spark runs the whole query", "UTF8_LCASE");
  }

  @Test
  void withoutFallbackThatIsAnError() {
    try (SparkCollectives strict =
        Sessions.group(spark, 1, Map.of("spark.nccl.fallback", "false"))) {
      Dataset<Row> query =
          spark.sql(Sessions.ON_GPU ? "select collect_set(s) from t" : "select count(*) from t");
      assertThat(strict.explain(query)).startsWith("The call fails");
      assertThatThrownBy(() -> strict.aggregate(query))
          .isInstanceOf(CollectiveException.class)
          .hasMessageContainingAll(
              "spark.nccl.fallback", Sessions.ON_GPU ? "collect_set" : "no GPUs");
    }
  }

  @Test
  void explainNamesTheSourceAndWhatRunsWhere(@TempDir Path folder) {
    Dataset<Row> files = Sources.parquet(spark.table("t"), folder);
    files.createOrReplaceTempView("f");
    String plan =
        group.explain(
            spark.sql(
                "select k, sum(d * (1 - d)) from f where id % 2 = 0 group by k having count(*) > 1 order by k"));
    assertThat(plan)
        .contains(
            "the files source",
            "The GPUs compute sum(",
            "count(1) for each f.k",
            "Filter and Sort");
    // This would throw if it ran.
    assertThat(group.explain(spark.sql("select count(*) from f where raise_error(s) is null")))
        .contains("the rows source", "only Spark evaluates raise_error");
    assertThat(group.explain(spark.sql("select sum(int(x)) from values ('a') v(x)")))
        .contains("its input has an error");
  }

  @Test
  @Tag("full")
  void aVeryDeepExpressionIsSparks(@TempDir Path folder) {
    Sources.parquet(spark.table("t"), folder).createOrReplaceTempView("f");
    IntFunction<String> plan =
        branches ->
            group.explain(
                spark.sql(
                    IntStream.range(0, branches)
                        .mapToObj(i -> "when id = " + i + " then 1 / " + (i + 1))
                        .collect(Collectors.joining(" ", "select sum(case ", " end) from f"))));
    assertThat(plan.apply(100)).contains("the files source");
    assertThat(plan.apply(900)).contains("the rows source", "over 200 levels");
  }
}
