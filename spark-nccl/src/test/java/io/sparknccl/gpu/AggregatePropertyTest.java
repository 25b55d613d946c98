package io.sparknccl.gpu;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Answers;
import io.sparknccl.testing.Logs;
import io.sparknccl.testing.NoLeaks;
import io.sparknccl.testing.RandomQueries;
import io.sparknccl.testing.Sessions;
import io.sparknccl.testing.Sources;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;
import org.apache.logging.log4j.Level;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Seeded aggregate queries beside Spark: from every source, and through each way of merging. */
@Tag("gpu")
@ExtendWith(NoLeaks.class)
class AggregatePropertyTest {
  private static final int FIRST_SEED = Integer.getInteger("sparknccl.test.firstSeed", 0);
  private static final int SEEDS = Integer.getInteger("sparknccl.test.seeds", 2);

  /** Enough rows for ranks to exchange their groups by hash. */
  private static final int COPIES = 1200;

  @TempDir Path folder;

  static Stream<Arguments> cases() {
    return IntStream.range(FIRST_SEED, FIRST_SEED + SEEDS)
        .boxed()
        .flatMap(
            seed ->
                Stream.of(
                    Arguments.of(2 * seed, 1, seed % 2 == 0),
                    Arguments.of(2 * seed + 1, 3, seed % 2 == 0)));
  }

  @ParameterizedTest(name = "seed {0}, {1} ranks, ANSI {2}")
  @MethodSource("cases")
  void resultsAreSparks(int seed, int ranks, boolean ansi) {
    SparkSession spark = Sessions.contract().newSession();
    spark.conf().set("spark.sql.ansi.enabled", ansi);
    spark.conf().set("spark.nccl.fallback", false);
    RandomQueries queries = new RandomQueries(seed);
    Dataset<Row> files = Sources.parquet(queries.table(spark, COPIES), folder);
    try (SparkCollectives group = SparkCollectives.builder(spark).ranks(ranks).build()) {
      // An RDD hides the files.
      Dataset<Row> cached = group.cache(files);
      Map<String, Dataset<Row>> sources =
          Map.of(
              "files",
              files,
              "cache",
              cached,
              "rows",
              spark.createDataFrame(files.rdd(), files.schema()));
      sources.forEach((name, table) -> table.createOrReplaceTempView("from_" + name));
      for (String source : List.of("files", "cache", "rows")) {
        String table = "from_" + source;
        Set<String> merges = new TreeSet<>();
        for (String sql :
            List.of(
                queries.additive(table),
                queries.grouped(table, ansi),
                queries.grouped(table, ansi, "hot"),
                "select text as key0, max(noise), var_pop(far) from " + table + " group by text",
                queries.grouped(table, ansi, "wide", "i64"))) {
          Dataset<Row> sparks = spark.sql(sql.replace(table, "from_files"));
          Logs.linesOf(
                  Level.INFO,
                  () ->
                      Answers.assertSame(
                          Sources.took(source, group, group.aggregate(spark.sql(sql))),
                          sparks,
                          sql))
              .stream()
              .filter(line -> line.contains("Merging"))
              .forEach(line -> merges.add(StringUtils.substringAfterLast(line, " by ")));
        }
        assertThat(merges)
            .isEqualTo(ranks == 1 ? Set.of() : Set.of("all-reduce", "all-gather", "hash exchange"));
      }
      group.uncache(cached);
    }
  }
}
