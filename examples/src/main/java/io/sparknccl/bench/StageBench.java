package io.sparknccl.bench;

import io.sparknccl.Batch;
import io.sparknccl.Buffer;
import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.cli.GroupCommand;
import io.sparknccl.examples.RankTimer;
import io.sparknccl.spark.SparkCollectives;
import java.io.PrintWriter;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "stage",
    description =
        "Time one all-reduce of a Java array inside a stage, beside treeAggregate and a broadcast.")
final class StageBench extends GroupCommand {
  private static final StructType TIME = new StructType().add("micros", "double");

  @Option(
      names = "--size",
      paramLabel = "BYTES",
      converter = ByteSize.class,
      description = "Default: 64m.")
  long size = 64 << 20;

  @Option(
      names = "--runs",
      paramLabel = "N",
      description = "Of Spark's way, after a warm-up. Default: 5.")
  int runs = 5;

  @Override
  protected int run(SparkSession spark, SparkCollectives group, PrintWriter out) {
    int ranks = group.ranks();
    int length = Math.toIntExact(Math.max(1, size / Double.BYTES));
    double last =
        IntStream.range(0, ranks).mapToDouble(rank -> gradient(rank, length)[length - 1]).sum();
    double ours =
        group
                .mapRanks(
                    spark.emptyDataFrame(), TIME, rank -> inStage(rank.communicator(), length))
                .first()
                .getDouble(0)
            / 1e3;

    JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
    JavaRDD<double[]> gradients =
        context
            .parallelize(IntStream.range(0, ranks).boxed().toList(), ranks)
            .map(rank -> gradient(rank, length))
            .cache();
    Benchmark.Times theirs =
        new Benchmark<List<Double>>(
                seen -> seen.stream().allMatch(value -> Math.abs(value - last) < 1e-9))
            .add("", () -> throughDriver(context, gradients))
            .run(1, runs)
            .get(0);
    out.printf("%d doubles on each of %s%n", length, group);
    out.printf(Locale.ROOT, "allReduce(double[]) in a stage  %9.1f ms%n", ours);
    out.printf(
        Locale.ROOT,
        "treeAggregate and broadcast     %9.1f ms  ratio %.1f%n",
        theirs.median(),
        theirs.median() / ours);
    return 0;
  }

  private static Batch inStage(Communicator comm, int length) {
    double[] sum = new double[length];
    Buffer send = comm.wrap(gradient(comm.rank(), length));
    double micros =
        RankTimer.median(comm, 1, () -> comm.allReduce(send, comm.wrap(sum), ReduceOp.SUM));
    for (int rank = 0; rank < comm.size(); rank++) {
      double[] own = gradient(rank, length);
      Arrays.setAll(sum, i -> sum[i] - own[i]);
    }
    if (!Arrays.stream(sum).allMatch(left -> Math.abs(left) < 1e-9)) {
      throw new IllegalStateException("allReduce gave a wrong result.");
    }
    return Batch.fromRows(TIME, List.of(RowFactory.create(micros)));
  }

  /** Returns the last value of the sum as each task saw it. */
  private static List<Double> throughDriver(JavaSparkContext context, JavaRDD<double[]> gradients) {
    Broadcast<double[]> sum = context.broadcast(TreeSum.of(gradients, 2));
    List<Double> seen = gradients.map(own -> sum.value()[own.length - 1]).collect();
    sum.destroy();
    return seen;
  }

  private static double[] gradient(int rank, int length) {
    return new SplittableRandom(rank).doubles(length, -1, 1).toArray();
  }
}
