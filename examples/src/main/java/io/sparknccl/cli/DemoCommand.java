package io.sparknccl.cli;

import static org.apache.spark.ml.functions.array_to_vector;
import static org.apache.spark.sql.functions.expr;

import io.sparknccl.ReduceOp;
import io.sparknccl.spark.SparkCollectives;
import java.io.PrintWriter;
import java.util.Collections;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import picocli.CommandLine.Command;

@Command(
    name = "demo",
    description = "All-reduce and all-gather a small DataFrame, and check both.")
final class DemoCommand extends GroupCommand {
  private static final int ROWS = 100_000;
  private static final int TCP_RANKS = 4;

  @Override
  protected int run(SparkSession spark, SparkCollectives group, PrintWriter out) {
    out.println("Running " + group + ".");
    Dataset<Row> examples =
        spark
            .range(0, ROWS, 1, 8)
            .select(
                expr("id"),
                expr("1 / (id + 1) loss"),
                array_to_vector(expr("array(sin(id), cos(id), id % 10, 0.5d)")).as("gradient"));

    out.printf("%nallReduce(SUM) of %d rows:%n", ROWS);
    Row total = group.allReduce(examples, ReduceOp.SUM, "gradient", "loss").first();
    ResultPrinter.print(total, false, out);
    SparkAnswer.check(examples.select("gradient", "loss"), ReduceOp.SUM, total);

    Dataset<Row> few = examples.filter("id % 25000 = 0").select("id", "loss");
    List<Row> expected = few.collectAsList();
    List<List<Row>> copies = group.allGather(few).javaRDD().glom().collect();
    out.printf("%nallGather of %d rows:%n", expected.size());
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
