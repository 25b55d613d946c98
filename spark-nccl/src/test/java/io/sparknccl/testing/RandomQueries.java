package io.sparknccl.testing;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.StructType;

/**
 * A seeded table, and aggregate queries on it whose results do not depend on the order of its rows.
 */
public final class RandomQueries {
  private static final int BASE_ROWS = 150;
  private static final StructType BASE =
      StructType.fromDDL(
          """
      flag boolean, i8 tinyint, i16 smallint, i32 int, i64 bigint, f32 float, f64 double, text string,
      bytes binary, d9 decimal(9,2), d18 decimal(18,0), d38 decimal(38,10), day date, at timestamp,
      ntz timestamp_ntz, span interval day to second, months interval year to month""");
  private static final List<String> COLUMNS =
      Stream.concat(Arrays.stream(BASE.fieldNames()), Stream.of("hot", "none", "price", "far"))
          .toList();
  private static final List<String> FINITE =
      List.of("i8", "i32", "d9", "price", "noise", "far", "price * noise", "none");
  private static final List<String> NUMBERS =
      List.of(
          "i8",
          "i16",
          "i32",
          "i64 div 1000000",
          "f32",
          "f64",
          "d9",
          "d18",
          "price",
          "none",
          "far",
          "price * (1 - d9 / 10000000)",
          "price * (1 - price) * (1 + price)",
          "i8 + 1000",
          "-price",
          "abs(noise)",
          "i32 % 7",
          "d18 % 1000",
          "cast(d9 as int)",
          "cast(i32 as decimal(12,1))",
          "cast(price as decimal(6,1))",
          "cast(d9 as double)",
          "cast(noise * 100 as int)",
          "cast(flag as int)",
          "try_divide(i16, i8 % 3)",
          "case when i8 > 0 then i16 / i8 when flag then noise end",
          "coalesce(i32, i16, 0)",
          "if(i8 between -60 and 60, cast(i8 * 2 as tinyint), 0)",
          "try_cast(i32 div 30000 as smallint)",
          "try_add(i32, i32)");

  /** Errors under ANSI. */
  private static final List<String> OVERFLOWING =
      List.of(
          "i32 * i32",
          "i8 + i8",
          "i16 / (i8 % 3)",
          "cast(i64 as int)",
          "cast(d9 as decimal(8,2))",
          "-i16");

  private static final List<String> CONDITIONS =
      List.of(
          "i32 > 0",
          "flag",
          "text in ('a', '🙂')",
          "f64 <= 0.5",
          "d9 < 0 or day > date '2000-01-01'",
          "hot is null",
          "i8 % 3 <> 0 and i16 / (i8 % 3) > 5",
          "price * 2 >= 1",
          "not (f32 <=> f32 + 1)");

  private final Random random;
  private final RandomData data;

  public RandomQueries(long seed) {
    this.data = new RandomData(seed);
    this.random = data.random();
  }

  /**
   * Repeats some rows. The column {@code wide} tells the copies apart, and nine in ten rows have
   * one {@code hot}.
   */
  public Dataset<Row> table(SparkSession spark, int copies) {
    List<Row> rows = Stream.generate(() -> data.row(BASE)).limit(BASE_ROWS).toList();
    return spark
        .range(0, copies, 1, 5)
        .toDF("wide")
        .crossJoin(functions.broadcast(spark.createDataFrame(rows, BASE)))
        .withColumn("noise", functions.randn(random.nextLong()))
        .selectExpr(
            "*",
            "if(noise > 1.28, i8, 7) hot",
            "cast(null as int) none",
            "cast(noise as decimal(12,2)) price",
            "1e6 + noise far");
  }

  /** Without keys, and with only sums and counts. */
  public String additive(String table) {
    return query(
        table, List.of(), () -> pick(List.of("sum", "avg", "count")) + "(" + number(false) + ")");
  }

  /** With the given keys, and up to two more. */
  public String grouped(String table, boolean ansi, String... keys) {
    List<String> all = new ArrayList<>(List.of(keys));
    Stream.generate(() -> random.nextInt(4) == 0 ? number(!ansi) : pick(COLUMNS))
        .limit(random.nextInt(3))
        .forEach(all::add);
    return query(table, all, () -> call(ansi));
  }

  private String query(String table, List<String> keys, Supplier<String> call) {
    List<String> calls = Stream.generate(call).map(this::sometimesFiltered).limit(6).toList();
    List<String> results = new ArrayList<>();
    keys.forEach(key -> results.add(key + " as key" + results.size()));
    results.addAll(calls);
    return "select "
        + String.join(", ", results)
        + " from "
        + table
        + (random.nextInt(3) == 0 ? " where " + pick(CONDITIONS) + " or noise > -1" : "")
        + (keys.isEmpty() ? "" : " group by " + String.join(", ", keys));
  }

  /** Only Spark evaluates a condition's choice between binary values. */
  private String sometimesFiltered(String call) {
    return random.nextInt(4) > 0 || call.contains("bytes")
        ? call
        : call + " filter (where " + pick(CONDITIONS) + ")";
  }

  private String call(boolean ansi) {
    return switch (random.nextInt(12)) {
      case 0 -> "count(" + (random.nextBoolean() ? "*" : pick(COLUMNS)) + ")";
      case 1 ->
          "count(distinct "
              + (random.nextInt(3) == 0 ? pick(NUMBERS) + ", " : "")
              + pick(COLUMNS)
              + ")";
      case 2, 3 -> pick(List.of("min", "max")) + "(" + pick(COLUMNS) + ")";
      case 4 ->
          pick(List.of("var_samp", "var_pop", "stddev", "stddev_pop"))
              + "("
              + (random.nextInt(5) == 0 ? "f64" : pick(FINITE))
              + ")";
      case 5 -> pick(List.of("covar_pop", "covar_samp")) + "(" + pick(FINITE) + ", noise)";
      case 6 -> "corr(noise, " + pick(List.of("far", "noise * noise", "none")) + ")";
      case 7 -> "median(" + pick(FINITE) + ")";
      case 8 ->
          "percentile("
              + pick(FINITE)
              + ", "
              + pick(List.of("0", "0.9", "1", "array(0.25, 0.5)"))
              + ")";
      case 9 ->
          pick(List.of("sum", "avg"))
              + "("
              + pick(List.of("distinct i8", "distinct price", "span", "months", "d18"))
              + ")";
      default -> pick(List.of("sum", "avg")) + "(" + number(!ansi) + ")";
    };
  }

  private String number(boolean mayOverflow) {
    return pick(mayOverflow && random.nextInt(3) == 0 ? OVERFLOWING : NUMBERS);
  }

  private String pick(List<String> choices) {
    return choices.get(random.nextInt(choices.size()));
  }
}
