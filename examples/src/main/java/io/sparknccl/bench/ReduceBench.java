package io.sparknccl.bench;

import static org.apache.spark.sql.functions.col;

import io.sparknccl.CallMetrics;
import io.sparknccl.ReduceOp;
import io.sparknccl.cli.GroupCommand;
import io.sparknccl.cli.ModelKind;
import io.sparknccl.cli.input.InputException;
import io.sparknccl.ml.CollectiveLogisticRegression;
import io.sparknccl.spark.SparkCollectives;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.stat.Summarizer;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "reduce",
    showDefaultValues = true,
    sortOptions = false,
    description = "Time calls on Parquet files and on the cache, beside Spark and the Accelerator.")
final class ReduceBench extends GroupCommand {
  /** The same optimiser on the same rows, whose sums round differently from run to run. */
  private static final double OBJECTIVE_AGREEMENT = 1e-4;

  enum Case {
    COLUMNS,
    CACHE,
    VECTORS,
    FIT,
    CAPPED
  }

  @Option(names = "--cases", paramLabel = "NAME", split = ",")
  List<Case> cases = List.of(Case.values());

  @Option(names = "--rows", paramLabel = "N", description = "Of the table of columns.")
  long rows = 100_000_000;

  @Option(names = "--vectors", paramLabel = "N")
  long vectors = 2_000_000;

  @Option(names = "--features", paramLabel = "N")
  int features = 256;

  @Mixin DataFolder dataFolder = new DataFolder();

  @Option(
      names = "--accelerator",
      paramLabel = "JAR",
      description = "Also time the RAPIDS Accelerator, with any --conf spark.rapids.*.")
  @Nullable Path accelerator;

  @Option(names = "--warm-up", paramLabel = "SECONDS", description = "For each candidate.")
  double warmUp = 10;

  @Option(names = "--runs", paramLabel = "N")
  int runs = 9;

  @Override
  protected int run(SparkSession spark, SparkCollectives group, PrintWriter out)
      throws IOException {
    if (rows < 1 || vectors < 1 || features < 1) {
      throw new InputException("Invalid options: use at least 1 row, 1 vector and 1 feature.");
    }
    out.printf("%d cores; %s%n", spark.sparkContext().defaultParallelism(), group);
    Path folder = dataFolder.open();
    try {
      Run run = new Run(spark, group, folder, out);
      for (Case work : cases) {
        switch (work) {
          case COLUMNS -> run.columns();
          case CACHE -> run.cache();
          case VECTORS -> run.vectors();
          case FIT -> run.fit();
          case CAPPED -> run.capped();
        }
      }
    } finally {
      dataFolder.close(folder);
    }
    return 0;
  }

  private final class Run {
    private final SparkSession spark;
    private final SparkCollectives group;
    private final Path folder;
    private final PrintWriter out;

    Run(SparkSession spark, SparkCollectives group, Path folder, PrintWriter out) {
      this.spark = spark;
      this.group = group;
      this.folder = folder;
      this.out = out;
    }

    void columns() throws IOException {
      Dataset<Row> files = table(spark);
      double[] expected = Sums.collect(Sums.query(files));
      Benchmark<double[]> benchmark =
          checking(expected).add("allReduce", () -> sums(group, files, "files"));
      Sums.addSparks(benchmark, "Spark", spark, this::table);
      List<Benchmark.Times> times = new ArrayList<>(benchmark.run(warmUp, runs));
      if (accelerator != null) {
        times.addAll(
            AcceleratorPeer.run(
                accelerator,
                cluster.settings,
                ReduceData.table(spark, folder, rows),
                expected,
                warmUp,
                runs));
      }
      print("Sums of 3 columns of " + rows + " Parquet rows", times, group.lastMetrics());
    }

    void cache() {
      Dataset<Row> ours = group.cache(table(spark));
      Dataset<Row> sparks = table(spark).cache();
      Benchmark<double[]> benchmark =
          checking(Sums.collect(Sums.query(sparks)))
              .add("allReduce on cache", () -> sums(group, ours, "cache"));
      Sums.addSparks(benchmark, "Spark on df.cache()", spark, this::table);
      print("The same sums, cached", benchmark.run(warmUp, runs), group.lastMetrics());
      group.uncache(ours);
      sparks.unpersist(true);
    }

    void vectors() {
      Dataset<Row> files = vectorFiles();
      List<Benchmark.Times> times =
          checking(summarize(files))
              .add("allReduce", () -> vectorSum(group, files))
              .add("Summarizer.sum", () -> summarize(files))
              .run(warmUp, runs);
      print(
          "The sum of " + vectors + " Parquet vectors of " + features, times, group.lastMetrics());
    }

    void fit() {
      Dataset<Row> files = vectorFiles();
      // Spark would answer a plain scan of the files from this copy too.
      Dataset<Row> cached = spark.createDataFrame(files.rdd(), files.schema()).cache();
      CollectiveLogisticRegression estimator =
          new CollectiveLogisticRegression()
              .setTol(0)
              .setNumRanks(group.ranks())
              .setBackend(group.backend());
      double[] expected = {ModelKind.LOGISTIC.objective(estimator.fit(cached))};
      BiFunction<Dataset<Row>, String, double[]> fit =
          (data, source) -> {
            double[] objective = {ModelKind.LOGISTIC.objective(estimator.fit(data))};
            requireSource(source, estimator.lastMetrics());
            return objective;
          };
      List<Benchmark.Times> times =
          new Benchmark<double[]>(objective -> Sums.agree(objective, expected, OBJECTIVE_AGREEMENT))
              .add("our fit from df.cache()", () -> fit.apply(cached, "rows"))
              .add("our fit from Parquet", () -> fit.apply(files, "files"))
              .run(warmUp, runs);
      print("A logistic fit of 100 iterations on those vectors", times, estimator.lastMetrics());
      cached.unpersist(true);
    }

    void capped() {
      if (onGpu()) {
        Dataset<Row> table = table(spark);
        Dataset<Row> files = vectorFiles();
        capped(
            "columns",
            16 * rows,
            Sums.collect(Sums.query(table)),
            own -> sums(own, table, "files"));
        capped("vectors", 8 * vectors * features, summarize(files), own -> vectorSum(own, files));
      }
    }

    /** A process has one pool, so the two sizes are timed one after the other. */
    private void capped(
        String input, long bytes, double[] expected, Function<SparkCollectives, double[]> call) {
      SparkSession small = spark.newSession();
      long limit = bytes / 4 / group.ranks();
      small.conf().set("spark.nccl.gpu.memory", limit);
      List<Benchmark.Times> times =
          new ArrayList<>(
              checking(expected).add("the whole GPU", () -> call.apply(group)).run(warmUp, runs));
      try (SparkCollectives own = cluster.group(small).build()) {
        times.addAll(
            checking(expected)
                .add("a pool of " + limit / 1_000_000 + " MB", () -> call.apply(own))
                .run(warmUp, runs));
        print(
            "The " + input + ", " + bytes / 1_000_000 + " MB decoded, through a quarter of that",
            times,
            own.lastMetrics());
      }
    }

    private Dataset<Row> table(SparkSession session) {
      return session
          .read()
          .parquet(ReduceData.table(spark, folder, rows).toString())
          .select("v1", "v2", "v3");
    }

    private Dataset<Row> vectorFiles() {
      return spark.read().parquet(ReduceData.vectors(spark, folder, vectors, features).toString());
    }

    private double[] sums(SparkCollectives own, Dataset<Row> table, String source) {
      double[] sums = Sums.collect(own.allReduce(table, ReduceOp.SUM, "v1", "v2", "v3"));
      requireSource(source, own.lastMetrics());
      return sums;
    }

    private double[] vectorSum(SparkCollectives own, Dataset<Row> files) {
      double[] sum = vector(own.allReduce(files, ReduceOp.SUM, "features"));
      requireSource("files", own.lastMetrics());
      return sum;
    }

    private void requireSource(String source, Optional<CallMetrics> latest) {
      if (onGpu()) {
        Sources.require(source, latest.orElseThrow());
      }
    }

    private boolean onGpu() {
      return group.backend().equals("nccl");
    }

    private void print(String title, List<Benchmark.Times> times, Optional<CallMetrics> metrics) {
      out.printf("%n%s%n", title);
      Benchmark.print(times, out);
      out.println(metrics.orElseThrow());
    }
  }

  private static Benchmark<double[]> checking(double[] expected) {
    return new Benchmark<>(found -> Sums.agree(found, expected));
  }

  private static double[] summarize(Dataset<Row> files) {
    return vector(files.select(Summarizer.sum(col("features"))));
  }

  private static double[] vector(Dataset<Row> oneRow) {
    return oneRow.collectAsList().get(0).<Vector>getAs(0).toArray();
  }
}
