package io.sparknccl.bench;

import dev.ludovic.netlib.blas.BLAS;
import io.sparknccl.Phase;
import io.sparknccl.RankMetrics;
import io.sparknccl.cli.GroupCommand;
import io.sparknccl.cli.ModelKind;
import io.sparknccl.cli.input.InputException;
import io.sparknccl.spark.SparkCollectives;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.StringJoiner;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.evaluation.BinaryClassificationEvaluator;
import org.apache.spark.ml.evaluation.RegressionEvaluator;
import org.apache.spark.ml.linalg.Matrices;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "ml",
    showDefaultValues = true,
    sortOptions = false,
    description = "Time whole fits beside MLlib's, and check that their objectives agree.")
final class MlBench extends GroupCommand {
  /** Stops at the same iteration need not be at the same point: rounding grows along the way. */
  private static final double AGREEMENT = 1e-4;

  private static final double KMEANS_AGREEMENT = 0.02;
  private static final int SPARSE_PER_ROW = 50;

  enum Case {
    LOGISTIC,
    MULTINOMIAL,
    LINEAR,
    NORMAL,
    KMEANS,
    SVC,
    HUBER,
    BOUNDED,
    POISSON,
    PCA,
    COSINE,
    SPARSE;

    ModelKind kind() {
      return switch (this) {
        case LOGISTIC, MULTINOMIAL, BOUNDED, SPARSE -> ModelKind.LOGISTIC;
        case LINEAR, NORMAL, HUBER -> ModelKind.LINEAR;
        case KMEANS, COSINE -> ModelKind.KMEANS;
        case SVC -> ModelKind.SVC;
        case POISSON -> ModelKind.GLM;
        case PCA -> ModelKind.PCA;
      };
    }

    /** With no tolerance, both sides make all their iterations. */
    Map<String, Object> parameters(int features) {
      return switch (this) {
        case LOGISTIC -> Map.of("tol", 0.0, "maxIter", 100);
        case MULTINOMIAL -> Map.of("tol", 0.0, "maxIter", 100, "labelCol", "class");
        case LINEAR -> Map.of("tol", 0.0, "maxIter", 100, "labelCol", "value", "solver", "l-bfgs");
        case NORMAL -> Map.of("labelCol", "value");
        case KMEANS -> Map.of("tol", 0.0, "maxIter", 20, "k", 100);
        case SVC -> Map.of("tol", 0.0, "maxIter", 30, "regParam", 1e-3);
        case HUBER -> Map.of("tol", 0.0, "maxIter", 50, "labelCol", "value", "loss", "huber");
        case BOUNDED ->
            Map.of(
                "tol",
                0.0,
                "maxIter",
                50,
                "lowerBoundsOnCoefficients",
                Matrices.zeros(1, features));
        case POISSON -> Map.of("tol", 0.0, "maxIter", 5, "labelCol", "count", "family", "poisson");
        case PCA -> Map.of("k", Math.min(10, features));
        case COSINE -> Map.of("tol", 0.0, "maxIter", 20, "k", 100, "distanceMeasure", "cosine");
        case SPARSE -> Map.of("tol", 0.0, "maxIter", 50, "regParam", 1e-4);
      };
    }
  }

  @Option(
      names = "--cases",
      split = ",",
      paramLabel = "NAME",
      description = "Of: ${COMPLETION-CANDIDATES}.")
  List<Case> cases = List.of(Case.values());

  @Option(
      names = "--rows",
      split = ",",
      paramLabel = "N",
      description = "Several show how a fit scales.")
  List<Long> rowCounts = List.of(2_000_000L);

  @Option(names = "--features", paramLabel = "N")
  int features = 256;

  @Option(names = "--sparse-features", paramLabel = "N")
  int sparseFeatures = 1_000_000;

  @Option(
      names = "--runs",
      paramLabel = "N",
      description = "Of ours, after the first. MLlib runs once.")
  int runs = 3;

  @Option(names = "--tcp-too", description = "Also time each case on the tcp back end.")
  boolean tcpToo;

  @Option(names = "--no-mllib", description = "Time this library alone, and check nothing.")
  boolean alone;

  @Option(
      names = "--also",
      split = ",",
      paramLabel = "NAME",
      description = "More work, of: ${COMPLETION-CANDIDATES}.")
  Set<More> more = Set.of();

  @Option(names = "--wide-rows", paramLabel = "N")
  long wideRows = 1_000_000;

  @Option(names = "--wide-features", paramLabel = "N")
  int wideFeatures = 3000;

  @Mixin DataFolder dataFolder = new DataFolder();

  enum More {
    SEARCH,
    FLOAT32,
    WIDE
  }

  private record Timed(double seconds, Model<?> model, Estimator<?> estimator, long allocated) {}

  @Override
  protected int run(SparkSession spark, SparkCollectives group, PrintWriter out)
      throws IOException {
    if (runs < 1 || wideFeatures < 1 || features < 1 || sparseFeatures < 2 * SPARSE_PER_ROW) {
      throw new InputException(
          "Invalid options: use at least 1 run, 1 feature and "
              + 2 * SPARSE_PER_ROW
              + " sparse features.");
    }
    out.printf("%d cores; %s%n", spark.sparkContext().defaultParallelism(), group);
    out.printf(
        "The driver's BLAS is %s, with OMP_NUM_THREADS=%s%n",
        BLAS.getInstance().getClass().getSimpleName(), System.getenv("OMP_NUM_THREADS"));
    boolean agree = true;
    for (long rows : rowCounts) {
      for (boolean sparse : List.of(false, true)) {
        List<Case> chosen = cases.stream().filter(c -> (c == Case.SPARSE) == sparse).toList();
        if (!chosen.isEmpty()
            || (!sparse && (more.contains(More.SEARCH) || more.contains(More.FLOAT32)))) {
          Dataset<Row> data =
              sparse
                  ? MlData.sparse(spark, rows, sparseFeatures, SPARSE_PER_ROW)
                  : MlData.dense(spark, rows, features);
          for (Case work : chosen) {
            out.printf(
                "%n%s, %d x %d%n",
                work.name().toLowerCase(Locale.ROOT), rows, sparse ? sparseFeatures : features);
            agree &= compare(work, data, group, out);
          }
          agree &= sparse || timeMore(data, group, out);
          data.unpersist(true);
        }
      }
    }
    if (more.contains(More.WIDE)) {
      Path folder = dataFolder.open();
      try {
        new WideBench(spark, group, out).run(folder, wideRows, wideFeatures);
      } finally {
        dataFolder.close(folder);
      }
    }
    return agree ? 0 : 1;
  }

  private boolean timeMore(Dataset<Row> data, SparkCollectives group, PrintWriter out) {
    if (more.contains(More.FLOAT32)) {
      for (String precision : List.of("float64", "float32")) {
        out.printf("%nlogistic in %s%n", precision);
        timeOurs(Case.LOGISTIC, data, group, group.backend(), precision, out);
      }
    }
    if (!more.contains(More.SEARCH)) {
      return true;
    }
    SearchBench search = new SearchBench(data, runs, !alone, out);
    boolean logistic =
        search.run(
            "logistic, area under ROC",
            ours(Case.LOGISTIC, group, group.backend(), "float64"),
            new BinaryClassificationEvaluator());
    return search.run(
            "normal equations, RMSE",
            ours(Case.NORMAL, group, group.backend(), "float64"),
            new RegressionEvaluator().setLabelCol("value"))
        && logistic;
  }

  private Estimator<?> ours(Case work, SparkCollectives group, String backend, String precision) {
    Estimator<?> estimator = configure(work.kind().collective(group.ranks(), backend), work);
    estimator.set(estimator.getParam("precision"), precision);
    return estimator;
  }

  private boolean compare(Case work, Dataset<Row> data, SparkCollectives group, PrintWriter out) {
    Map<String, Timed> ours = new LinkedHashMap<>();
    ours.put(group.backend(), timeOurs(work, data, group, group.backend(), "float64", out));
    if (tcpToo && !ours.containsKey("tcp")) {
      ours.put("tcp", timeOurs(work, data, group, "tcp", "float64", out));
    }
    if (alone) {
      return true;
    }
    Estimator<?> warmUp = configure(work.kind().mllib(), work);
    if (warmUp.hasParam("maxIter")) {
      warmUp.set(warmUp.getParam("maxIter"), 5);
    }
    warmUp.fit(data.sample(0.05, 1));
    Timed mllib = time(configure(work.kind().mllib(), work), data);
    print("MLlib", work, mllib, out);
    boolean agree = true;
    for (Map.Entry<String, Timed> own : ours.entrySet()) {
      double gap =
          work.kind().objective(own.getValue().model()) / work.kind().objective(mllib.model()) - 1;
      boolean close =
          Math.abs(gap) <= (work.kind() == ModelKind.KMEANS ? KMEANS_AGREEMENT : AGREEMENT);
      out.printf(
          Locale.ROOT,
          "  %s is %.1f times as fast; the objectives differ by %.1e%s%n",
          own.getKey(),
          mllib.seconds() / own.getValue().seconds(),
          gap,
          close ? "" : ", WHICH IS TOO MUCH");
      agree &= close;
    }
    return agree;
  }

  /** Returns the median run. */
  private Timed timeOurs(
      Case work,
      Dataset<Row> data,
      SparkCollectives group,
      String backend,
      String precision,
      PrintWriter out) {
    Supplier<Timed> fit = () -> time(ours(work, group, backend, precision), data);
    Timed first = fit.get();
    List<Timed> warm =
        Stream.generate(fit)
            .limit(runs)
            .sorted(Comparator.comparingDouble(Timed::seconds))
            .toList();
    Timed median = warm.get(runs / 2);
    print(backend, work, median, out);
    out.printf(
        Locale.ROOT,
        "    first %.2f s, then %.2f to %.2f s%n",
        first.seconds(),
        warm.get(0).seconds(),
        warm.get(runs - 1).seconds());
    RankMetrics rank = work.kind().metrics(median.estimator()).ranks().get(0);
    printSplit(rank, median.seconds(), out);
    if (work == Case.LOGISTIC || work == Case.SPARSE) {
      Estimator<?> idle = ours(work, group, backend, precision);
      idle.set(idle.getParam("maxIter"), 0);
      idle.fit(data);
      printGradient(rank, work.kind().metrics(idle).ranks().get(0), out);
    }
    if (!data.sparkSession().sparkContext().isLocal()) {
      out.printf(Locale.ROOT, "    the driver allocated %.1f MB%n", median.allocated() / 1e6);
    }
    if (backend.equals("nccl")) {
      out.printf(
          Locale.ROOT,
          "    a rank held at most %.0f MB on its GPU%n",
          Footprint.devicePeak(data.sparkSession(), group) / 1e6);
    }
    return median;
  }

  private static void printSplit(RankMetrics rank, double seconds, PrintWriter out) {
    StringJoiner split = new StringJoiner(", ", "    rank 0, ms: ", "");
    Duration optimiser = rank.total();
    for (Phase phase : Phase.values()) {
      split.add(phase.name().toLowerCase(Locale.ROOT) + " " + rank.time(phase).toMillis());
      optimiser = phase == Phase.PACK ? optimiser : optimiser.minus(rank.time(phase));
    }
    split.add("optimiser " + Math.max(0, optimiser.toMillis()));
    split.add(
        "planning and summary "
            + (Math.round(seconds * 1e3) - rank.total().plus(rank.time(Phase.PACK)).toMillis()));
    out.println(split);
  }

  /** A fit with no iterations has all the other passes, so the difference is gradients alone. */
  private static void printGradient(RankMetrics full, RankMetrics idle, PrintWriter out) {
    long gradients = full.count(Phase.COMPUTE) - idle.count(Phase.COMPUTE);
    double nanos =
        (double) full.time(Phase.COMPUTE).minus(idle.time(Phase.COMPUTE)).toNanos() / gradients;
    out.printf(
        Locale.ROOT,
        "    %d gradients of %.3f ms each: %.0f GB/s%n",
        gradients,
        nanos / 1e6,
        full.bytes(Phase.PACK) / nanos);
  }

  private static void print(String name, Case work, Timed timed, PrintWriter out) {
    out.printf(
        Locale.ROOT,
        "  %-5s %7.2f s, %3d iterations, objective %.10g%n",
        name,
        timed.seconds(),
        work.kind().iterations(timed.model()),
        work.kind().objective(timed.model()));
  }

  private Estimator<?> configure(Estimator<?> estimator, Case work) {
    work.parameters(features)
        .forEach((name, value) -> estimator.set(estimator.getParam(name), value));
    return estimator;
  }

  private static Timed time(Estimator<?> estimator, Dataset<Row> data) {
    long allocated = Footprint.allocatedHere();
    long start = System.nanoTime();
    Model<?> model = estimator.fit(data);
    if (model instanceof GeneralizedLinearRegressionModel glm) {
      glm.summary().coefficientStandardErrors();
    }
    return new Timed(
        (System.nanoTime() - start) / 1e9, model, estimator, Footprint.allocatedHere() - allocated);
  }
}
