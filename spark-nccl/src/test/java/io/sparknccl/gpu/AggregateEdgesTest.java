package io.sparknccl.gpu;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Answers;
import io.sparknccl.testing.Logs;
import io.sparknccl.testing.NoLeaks;
import io.sparknccl.testing.Rows;
import io.sparknccl.testing.Sessions;
import io.sparknccl.testing.Sources;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.DoubleStream;
import org.apache.commons.io.FileUtils;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Aggregate queries on values and sizes that seeded ones do not reach. */
@Tag("gpu")
@ExtendWith(NoLeaks.class)
class AggregateEdgesTest {
  private static final String MOST = "9".repeat(38);

  private final SparkSession spark = Sessions.contract().newSession();
  private final SparkCollectives group = Sessions.group(Sessions.contract(), 3);

  @TempDir Path folder;

  @Test
  void tpchQueriesOneAndSixRunFromParquet() {
    table(
        spark
            .range(0, 3000, 1, 4)
            .selectExpr(
                "char(65 + id % 3) flag",
                "cast(id % 50 + 1 as decimal(15,2)) quantity",
                "cast(id * 34.97 as decimal(15,2)) price",
                "cast(id % 11 / 100 as decimal(15,2)) discount",
                "cast(id % 9 / 100 as decimal(15,2)) tax",
                "date '1992-01-02' + int(id) shipped"));
    check(
        "files",
        """
        select flag key, sum(quantity), sum(price), sum(price * (1 - discount)), sum(price * (1 - discount) * (1 + tax)),
          avg(quantity), avg(price), avg(discount), count(*)
        from t where shipped <= date '1998-12-01' - interval 90 days group by flag order by flag""");
    check(
        "files",
        """
        select sum(price * discount) from t
        where shipped >= date '1994-01-01' and shipped < date '1994-01-01' + interval 1 year
          and discount between 0.06 - 0.01 and 0.06 + 0.01 and quantity < 24""");
  }

  @Test
  void valuesFarFromZeroKeepTheirDigits() {
    table(
        spark
            .range(0, 3000, 1, 4)
            .selectExpr("1e15 + id % 10 x", "-1e12 - 2 * (id % 10) y", "1e9 + 0.1 same"));
    Row row =
        answer("files", "select var_pop(x), covar_pop(x, y), corr(x, y), var_samp(same) from t")
            .first();
    assertThat(new double[] {row.getDouble(0), row.getDouble(1), row.getDouble(2)})
        .containsExactly(new double[] {8.25, -16.5, -1}, within(1e-12));
    assertThat(row.getDouble(3)).isZero();
  }

  @Test
  void stringsThatNoColumnHoldsAreMadeBySpark() {
    table(spark.range(0, 600_000, 1, 1).selectExpr("id", "string(id % 3) s"));
    String query = "select if(id = 7, '%s', s) key, count(*) from t group by 1";
    check("files", query.formatted("a".repeat(40)));
    check("rows", query.formatted("a".repeat(4000)));
    assertThat(group.lastMetrics().orElseThrow().toString()).contains("2 GiB of strings");
  }

  @Test
  void zerosAreOneKeyAndSoAreNans() {
    List<Row> rows =
        DoubleStream.of(-0.0, 0.0, Double.NaN, Double.longBitsToDouble(0xfff8000000000001L), 1)
            .mapToObj(RowFactory::create)
            .toList();
    table(spark.createDataFrame(rows, StructType.fromDDL("x double")));
    check("files", "select x key, float(x) key2, count(*) from t group by 1, 2");
    check("files", "select -abs(x) key, count(distinct x), median(-abs(x)) from t group by 1");
    check("files", "select min(x), max(x), count(distinct x), percentile(x, 0.3) from t");
  }

  @Test
  void aPercentileIsInterpolatedAsThisSparkDoesIt() {
    table(spark.range(2).selectExpr("if(id = 0, double('-inf'), 1d) x", "0.1d + id / 3 y"));
    check("files", "select median(x), percentile(y, array(0.1, 0.3, 0.7)) from t");
  }

  @Test
  void ranksWithoutRowsChangeNothing() {
    table(spark.range(0, 5, 1, 1).selectExpr("id", "string(id % 2) k"));
    for (String rows : List.of("id >= 0", "id % 9 = 8")) {
      String measures =
          "sum(id), max(k), stddev(id), median(id), count(distinct k) from t where " + rows;
      check("files", "select " + measures);
      check("files", "select k key, " + measures + " group by k");
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "sum(big) | a sum overflows bigint",
        "sum(wide) | a sum overflows decimal(38,0)",
        "max(big + big) | its input has an error",
        "sum(1 / (id - 2)) | its input has an error",
      })
  void anOverflowIsWhatTheSessionsModeMakesIt(String call, String reason) {
    table(
        spark
            .range(0, 6, 1, 3)
            .selectExpr("id", "4611686018427387904L + id big", MOST + "BD wide"));
    String sql = "select " + call + " from t";
    spark.conf().set("spark.sql.ansi.enabled", false);
    check("files", sql);
    spark.conf().set("spark.sql.ansi.enabled", true);
    assertThat(
            Logs.warningsOf(
                () ->
                    assertThatThrownBy(() -> group.aggregate(spark.sql(sql)).collectAsList())
                        .hasStackTraceContaining("ArithmeticException")))
        .anySatisfy(line -> assertThat(line).contains("Spark runs this query", reason));
  }

  @Test
  void aMeanWhoseTotalOverflowsIsSparks() {
    table(spark.range(2).selectExpr("cast(0.9 as decimal(38,38)) d"));
    String sql = "select try_avg(d) from t";
    Answers.assertSame(group.aggregate(spark.sql(sql)), spark.sql(sql), sql);
  }

  @Test
  void anErrorThatSparkNeverMeetsIsNone() {
    table(spark.range(4).selectExpr("id % 2 key"));
    spark
        .udf()
        .register("fails", (UDF1<Long, Long>) key -> Long.parseLong("#" + key), DataTypes.LongType);
    String sql = "select key, n from (select key, count(*) n, sum(fails(key)) from t group by key)";
    Answers.assertSame(group.aggregate(spark.sql(sql)), spark.sql(sql), sql);
  }

  @Test
  void aConditionOnKeysSkipsPartitions() throws IOException {
    Path path = folder.resolve("parts");
    spark
        .range(6)
        .selectExpr("id", "id % 2 key")
        .write()
        .partitionBy("key")
        .parquet(path.toString());
    spark.read().parquet(path.toString()).createOrReplaceTempView("t");
    FileUtils.cleanDirectory(path.resolve("key=0").toFile());
    check("files", "select key, sum(id) from t group by key having key = 1");
  }

  @Test
  @Timeout(60)
  void anExpressionThatIsUsedTwiceIsEvaluatedOnce() {
    table(spark.range(50).toDF());
    check("files", "select sum(" + "abs(".repeat(40) + "id" + " - 1)".repeat(40) + ") from t");
  }

  @Test
  void arithmeticOfTooManyDigitsIsSparks() {
    table(spark.range(0, 6, 1, 3).selectExpr("cast(id + 1e20 as decimal(38,10)) wide"));
    check("rows", "select sum(wide * 1.0000000001 / 7) from t");
  }

  @Test
  void aDecimalJustUnderAWholeNumberIsCastAsSparkCastsIt() {
    table(spark.range(3).selectExpr("id", "cast(id + 0.99999999999999999999 as decimal(38,20)) d"));
    check("rows", "select sum(cast(d as int)), sum(try_cast(d + 125 as tinyint)) from t");
    check("files", "select sum(cast(d as bigint)) from t");
    spark.conf().set("spark.sql.ansi.enabled", false);
    check("files", "select sum(cast(d as int)) from t");
  }

  @Test
  void aLargeResultHasManyPartitionsAndASmallOneIsSortedWithoutAShuffle() {
    table(spark.range(0, 300_000, 1, 4).selectExpr("id", "lpad(string(id), 80, '.') k"));
    Dataset<Row> large = answer("files", "select k, sum(id) total from t group by k");
    assertThat(large.rdd().getNumPartitions()).isGreaterThan(group.ranks());
    assertThat(
            Rows.of(
                large.selectExpr(
                    "count(*)",
                    "count(distinct total)",
                    "count_if(k = lpad(string(total), 80, '.'))")))
        .containsExactly("(300000,300000,300000)");
    Dataset<Row> small =
        answer("files", "select id % 3 r, count(*) from t group by r order by r desc");
    assertThat(Rows.of(small)).containsExactly("(2,100000)", "(1,100000)", "(0,100000)");
    assertThat(small.queryExecution().executedPlan().toString()).doesNotContain("Exchange");
  }

  @Test
  void onlyTheGroupsMustFitAndSparkRunsTheQueryIfTheyDoNot() {
    Sessions.closeGroups();
    table(spark.range(0, 800_000, 1, 64).selectExpr("id", "lpad(string(id), 100, '.') k"));
    try (SparkCollectives small =
        Sessions.group(spark, 1, Map.of("spark.nccl.gpu.memory", "64m"))) {
      String few = "select id % 5 key, max(k), avg(id) from t group by 1";
      Answers.assertSame(
          Sources.took("files", small, small.aggregate(spark.sql(few))), spark.sql(few), few);
      assertThat(
              Logs.warningsOf(
                  () ->
                      assertThat(small.aggregate(spark.table("t").groupBy("k").count()).count())
                          .isEqualTo(800_000)))
          .singleElement()
          .asString()
          .contains("Spark runs this query", "too full");
    }
  }

  private void table(Dataset<Row> rows) {
    Sources.parquet(rows, folder).createOrReplaceTempView("t");
  }

  private Dataset<Row> answer(String source, String sql) {
    return Sources.took(source, group, group.aggregate(spark.sql(sql)));
  }

  private void check(String source, String sql) {
    Answers.assertSame(answer(source, sql), spark.sql(sql), sql);
  }

  @Test
  void stringsAreComparedAtEveryLengthAndAlignment() {
    // Strings of up to 19 bytes that differ late, by a zero byte, or by a byte above 127.
    table(
        spark
            .range(0, 6000, 1, 3)
            .selectExpr(
                "id % 211 k",
                "concat(repeat('x', int(pmod(hash(id), 18))), elt(int(1 + pmod(hash(id, 1), 5)), '', char(0), 'x', 'y', char(233))) s"));
    for (String sql :
        List.of(
            "select s key, count(*) from t group by s",
            "select k key, min(s), max(s) from t group by k")) {
      Answers.assertSame(answer("files", sql), spark.sql(sql), sql);
    }
  }
}
