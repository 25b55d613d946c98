package io.sparknccl.bench;

import io.sparknccl.ReduceOp;
import io.sparknccl.cli.GroupCommand;
import io.sparknccl.spark.SparkCollectives;
import java.io.PrintWriter;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "tiny",
    showDefaultValues = true,
    description = "Time allReduce of 1,000 rows, from call to collected row, beside agg(sum).")
final class TinyBench extends GroupCommand {
  private static final double WARM_UP_SECONDS = 3;

  @Option(names = "--runs", paramLabel = "N")
  int runs = 60;

  @Override
  protected int run(SparkSession spark, SparkCollectives group, PrintWriter out) {
    Dataset<Row> tiny = spark.range(0, 1000, 1, 4).toDF();
    // Adaptive execution splits the aggregate into two jobs; without it Spark is at its quickest.
    SparkSession fixedPlans = spark.newSession();
    fixedPlans.conf().set("spark.sql.adaptive.enabled", "false");
    Dataset<Row> same = fixedPlans.range(0, 1000, 1, 4).toDF();
    Benchmark<List<Row>> benchmark =
        new Benchmark<List<Row>>(List.of(RowFactory.create(499_500L))::equals)
            .add("allReduce", () -> group.allReduce(tiny, ReduceOp.SUM, "id").collectAsList())
            .add("agg(sum)", () -> tiny.agg(functions.sum("id")).collectAsList())
            .add(
                "agg(sum), adaptive execution off",
                () -> same.agg(functions.sum("id")).collectAsList());
    out.println(group);
    Benchmark.print(benchmark.run(WARM_UP_SECONDS, runs), out);
    return 0;
  }
}
