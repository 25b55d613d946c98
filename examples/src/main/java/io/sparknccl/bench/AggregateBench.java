package io.sparknccl.bench;

import static org.apache.spark.sql.functions.col;

import io.sparknccl.ReduceOp;
import io.sparknccl.cli.GroupCommand;
import io.sparknccl.spark.SparkCollectives;
import java.io.PrintWriter;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.stat.Summarizer;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "aggregate",
    showDefaultValues = true,
    description = "Sum cached vectors to the driver, beside Summarizer.sum and treeAggregate.")
final class AggregateBench extends GroupCommand {
  @Option(names = "--vectors", paramLabel = "N")
  int vectors = 64;

  @Option(names = "--length", paramLabel = "N")
  int length = 1_000_000;

  @Option(names = "--warm-up", paramLabel = "SECONDS", description = "For each candidate.")
  double warmUp = 4;

  @Option(names = "--runs", paramLabel = "N")
  int runs = 11;

  @Override
  protected int run(SparkSession spark, SparkCollectives group, PrintWriter out) {
    // A first call waits for the executors, so that the data is spread over all their cores.
    long start = System.nanoTime();
    group.allReduce(spark.range(1).toDF(), ReduceOp.SUM, "id");
    double startSeconds = (System.nanoTime() - start) / 1e9;
    int cores = spark.sparkContext().defaultParallelism();
    JavaRDD<double[]> arrays = arrays(spark, vectors, length, cores).cache();
    StructType schema = new StructType().add("v", SQLDataTypes.VectorType());
    Dataset<Row> frame =
        spark
            .createDataFrame(
                arrays(spark, vectors, length, cores).map(a -> RowFactory.create(Vectors.dense(a))),
                schema)
            .cache();
    arrays.count();
    frame.count();

    double[] expected =
        IntStream.range(0, length)
            .mapToDouble(i -> IntStream.range(0, vectors).mapToDouble(v -> value(v, i)).sum())
            .toArray();
    Benchmark<double[]> benchmark = new Benchmark<>(sum -> isClose(sum, expected));
    benchmark.add(
        "allReduce, cached DataFrame", () -> fetch(group.allReduce(frame, ReduceOp.SUM, "v")));

    benchmark.add(
        "aggregate, cached RDD of arrays", () -> group.aggregate(arrays, length, TreeSum::add));
    benchmark.add(
        "Summarizer.sum, cached DataFrame", () -> vector(frame.select(Summarizer.sum(col("v")))));
    JavaRDD<double[]> ofFrame = frame.javaRDD().map(row -> row.<Vector>getAs(0).toArray());
    for (int depth : new int[] {1, 2}) {
      benchmark.add(
          "treeAggregate, cached DataFrame, depth " + depth, () -> TreeSum.of(ofFrame, depth));
      benchmark.add(
          "treeAggregate, cached RDD of arrays, depth " + depth, () -> TreeSum.of(arrays, depth));
    }
    out.printf("%d vectors of %d doubles on %d cores; %s%n", vectors, length, cores, group);
    out.printf(
        Locale.ROOT,
        "Waiting for executors, loading libraries and connecting took %.1f s.%n",
        startSeconds);
    Benchmark.print(benchmark.run(warmUp, runs), out);
    fetch(group.allReduce(frame, ReduceOp.SUM, "v"));
    out.println(group.lastMetrics().orElseThrow());
    return 0;
  }

  private static boolean isClose(double[] sum, double[] expected) {
    return sum.length == expected.length
        && IntStream.range(0, sum.length).allMatch(i -> Math.abs(sum[i] - expected[i]) < 1e-9);
  }

  private static double[] fetch(Dataset<Row> total) {
    double[] sum = vector(total);
    SparkCollectives.release(total);
    return sum;
  }

  private static double[] vector(Dataset<Row> oneRow) {
    return oneRow.collectAsList().get(0).<Vector>getAs(0).toArray();
  }

  private static JavaRDD<double[]> arrays(
      SparkSession spark, int vectors, int length, int partitions) {
    return JavaSparkContext.fromSparkContext(spark.sparkContext())
        .parallelize(IntStream.range(0, vectors).boxed().toList(), partitions)
        .map(v -> IntStream.range(0, length).mapToDouble(i -> value(v, i)).toArray());
  }

  /** As hard to compress as a gradient. */
  private static double value(int vector, int index) {
    return new SplittableRandom(((long) vector << 32) + index).nextDouble(-1, 1);
  }
}
