package io.sparknccl.internal.python;

import io.sparknccl.CallMetrics;
import io.sparknccl.internal.ml.Tuning;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.stage.driver.RankOutput;
import io.sparknccl.internal.stage.driver.StatusLine;
import io.sparknccl.spark.SparkCollectives;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.spark.api.python.PythonFunction;
import org.apache.spark.api.python.PythonRDD;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** What the Python package calls through Py4J, in a classic session. */
public final class PythonApi {
  private PythonApi() {}

  /** Returns a group, or the doctor's report. */
  public static Object open(SparkSession spark, String request) {
    return Requests.open(spark, Requests.parse(request));
  }

  /** As {@link Requests#answer}. Py4J is slow with bytes, so it says where to read those. */
  public static @Nullable Object answer(
      @Nullable SparkCollectives group,
      String request,
      Dataset<Row> input,
      @Nullable PythonFunction function) {
    Object reply = Requests.answer(group, Requests.parse(request), input, function);
    return reply instanceof Requests.Parts parts
        ? PythonRDD.serveIterator(ScalaBridge.toScala(parts.all().iterator()), "spark-nccl-results")
        : reply;
  }

  /** Returns metrics as JSON, or null. */
  public static @Nullable String describe(Optional<CallMetrics> metrics) {
    return metrics.map(MetricsJson::of).orElse(null);
  }

  /** Calls the method that each of this library's estimators has on every version of Scala. */
  public static List<?> fitAll(Estimator<?> estimator, Dataset<Row> input, List<ParamMap> maps) {
    Object models =
        ScalaBridge.call(
            estimator,
            "fit",
            List.of(Dataset.class, scala.collection.immutable.Seq.class),
            input,
            ScalaBridge.list(maps));
    return ScalaBridge.callForSeq(models, "toList", Object.class);
  }

  /** Returns whether PySpark's own tuner must run a search, and then logs why. */
  public static boolean leftToSpark(
      Estimator<?> estimator, ParamMap[] grid, Evaluator evaluator, Dataset<Row> input) {
    return new Tuning.Request(estimator, List.of(grid), evaluator, false).leftToSpark()
        || (estimator instanceof Pipeline pipeline && refuses(pipeline, grid, input.schema()));
  }

  /** Only the JVM's pipeline checks all its schemas first, and an Imputer in place fails that. */
  private static boolean refuses(Pipeline pipeline, ParamMap[] grid, StructType schema) {
    try {
      Stream.of(grid).forEach(map -> pipeline.copy(map).transformSchema(schema));
      return false;
    } catch (Exception e) {
      Tuning.logFallback("the JVM refuses the pipeline's schema: " + e.getMessage());
      return true;
    }
  }

  public static void logTunersFallback(String reason) {
    Tuning.logFallback(reason);
  }

  public static String statusOf(Thread caller) {
    return StatusLine.of(caller);
  }

  public static String takeOutputOf(Thread caller) {
    return RankOutput.take(caller);
  }
}
