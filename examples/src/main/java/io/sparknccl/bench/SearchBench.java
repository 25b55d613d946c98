package io.sparknccl.bench;

import io.sparknccl.ml.CollectiveCrossValidator;
import java.io.PrintWriter;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.tuning.CrossValidator;
import org.apache.spark.ml.tuning.CrossValidatorModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * The searches of {@code bench ml}: 3 folds of 8 settings, beside one fit and beside Spark's tuner
 * over our estimator.
 */
record SearchBench(Dataset<Row> data, int runs, boolean timesSpark, PrintWriter out) {
  private static final int SETTINGS = 8;

  /** Each side draws folds of its own, and a mean over all rows barely depends on those. */
  private static final double AGREEMENT = 0.02;

  /** Returns whether both tuners found the same metrics. */
  boolean run(String title, Estimator<?> estimator, Evaluator evaluator) {
    ParamMap[] grid =
        IntStream.range(0, SETTINGS)
            .mapToObj(
                i ->
                    new ParamMap()
                        .put(estimator.getParam("regParam"), (Object) (1e-7 * Math.pow(4, i))))
            .toArray(ParamMap[]::new);
    CollectiveCrossValidator ours =
        new CollectiveCrossValidator()
            .setEstimator(estimator)
            .setEstimatorParamMaps(grid)
            .setEvaluator(evaluator);
    double[] metrics = ours.fit(data).avgMetrics();
    List<Benchmark.Times> times =
        new Benchmark<Model<?>>(
                model ->
                    !(model instanceof CrossValidatorModel again)
                        || Sums.agree(again.avgMetrics(), metrics, AGREEMENT))
            .add("one fit", () -> estimator.fit(data, grid[0]))
            .add("our search", () -> ours.fit(data))
            .run(0, runs);
    out.printf("%n%s, 3 folds of %d settings%n", title, SETTINGS);
    Benchmark.print(times, out);
    out.println(ours.lastMetrics().orElseThrow());
    if (!timesSpark) {
      return true;
    }
    long start = System.nanoTime();
    // Its fits take turns, but one model's scoring can overlap the next one's fit.
    double[] sparks =
        new CrossValidator()
            .setEstimator(estimator)
            .setEstimatorParamMaps(grid)
            .setEvaluator(evaluator)
            .setParallelism(2)
            .fit(data)
            .avgMetrics();
    double millis = (System.nanoTime() - start) / 1e6;
    boolean agree = Sums.agree(metrics, sparks, AGREEMENT);
    out.printf(
        Locale.ROOT,
        "Spark's tuner took %.0f ms, %.1f times as long as ours%s%n",
        millis,
        millis / times.get(1).median(),
        agree ? "" : ", AND ITS METRICS DIFFER");
    return agree;
  }
}
