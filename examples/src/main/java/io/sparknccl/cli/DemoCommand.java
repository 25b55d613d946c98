package io.sparknccl.cli;

import static org.apache.spark.ml.functions.array_to_vector;
import static org.apache.spark.sql.functions.expr;

import io.sparknccl.ReduceOp;
import io.sparknccl.spark.SparkCollectives;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import org.apache.commons.io.FileUtils;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import picocli.CommandLine.Command;

@Command(
    name = "demo",
    description = "All-reduce a small Parquet table, cache it, all-gather from it, and check both.")
final class DemoCommand extends GroupCommand {
  private static final int ROWS = 100_000;
  private static final int TCP_RANKS = 4;

  @Override
  protected int run(SparkSession spark, SparkCollectives group, PrintWriter out)
      throws IOException {
    out.println("Running " + group + ".");
    Dataset<Row> made =
        spark
            .range(0, ROWS, 1, 8)
            .select(
                expr("id"),
                expr("1 / (id + 1) loss"),
                array_to_vector(expr("array(sin(id), cos(id), id % 10, 0.5d)")).as("gradient"));

    // Executors on other hosts could not read the driver's disk.
    if (!spark.sparkContext().master().startsWith("local")) {
      return show(group, made, out);
    }
    Path folder = Files.createTempDirectory("spark-nccl-demo");
    try {
      made.write().mode("overwrite").parquet(folder.toUri().toString());
      return show(group, spark.read().parquet(folder.toUri().toString()), out);
    } finally {
      FileUtils.deleteDirectory(folder.toFile());
    }
  }

  private static int show(SparkCollectives group, Dataset<Row> examples, PrintWriter out) {
    Row total = group.allReduce(examples, ReduceOp.SUM, "gradient", "loss").first();
    out.printf("%nallReduce(SUM) of %d rows, from %s:%n", ROWS, ResultPrinter.source(group));
    ResultPrinter.print(total, false, out);
    SparkAnswer.check(examples.select("gradient", "loss"), ReduceOp.SUM, total);

    Dataset<Row> few =
        group.cache(examples).filter("id in (0, 25000, 50000, 75000)").select("id", "loss");
    List<Row> expected = few.collectAsList();
    List<List<Row>> copies = group.allGather(few).javaRDD().glom().collect();
    out.printf("%nallGather of %d rows, from %s:%n", expected.size(), ResultPrinter.source(group));
    for (int rank = 0; rank < copies.size(); rank++) {
      out.printf(
          "  rank %d has ids %s%n",
          rank, copies.get(rank).stream().map(row -> row.get(0)).toList());
    }
    if (!copies.equals(Collections.nCopies(group.ranks(), expected))) {
      throw new IllegalStateException("The gathered rows differ from Spark's: " + expected);
    }
    out.printf("%nBoth match Spark's own answers.%n");
    return 0;
  }

  @Override
  protected int leastSlots() {
    return TCP_RANKS;
  }

  /** Local mode has one executor, but TCP can show more than one rank in it. */
  @Override
  protected SparkCollectives group(SparkSession spark) {
    SparkCollectives usual = super.group(spark);
    boolean chosen =
        cluster.ranks != null || spark.sparkContext().getConf().contains("spark.nccl.ranks");
    if (chosen || !spark.sparkContext().isLocal() || usual.backend().equals("nccl")) {
      return usual;
    }
    usual.close();
    return cluster
        .group(spark)
        .ranks(Math.min(TCP_RANKS, spark.sparkContext().defaultParallelism()))
        .build();
  }
}
