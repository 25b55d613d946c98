package io.sparknccl.internal.python;

import io.sparknccl.ReduceOp;
import io.sparknccl.internal.ml.Tuning;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.stage.driver.Group;
import io.sparknccl.internal.stage.driver.RankOutput;
import io.sparknccl.internal.stage.driver.StatusLine;
import io.sparknccl.spark.RankFunction;
import io.sparknccl.spark.SparkCollectives;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.api.python.PythonFunction;
import org.apache.spark.api.python.PythonRDD;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.util.CharVarcharUtils;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;

/** Takes Python's strings and lists. */
public final class PythonApi {
  private PythonApi() {}

  public static Duration seconds(double seconds) {
    return Duration.ofMillis(Math.round(seconds * 1000));
  }

  public static Dataset<Row> allReduce(
      SparkCollectives group, Dataset<Row> input, String op, List<String> columns) {
    return group.allReduce(input, reduction(op), columns.toArray(String[]::new));
  }

  public static Dataset<Row> allReduceByPosition(
      SparkCollectives group, Dataset<Row> input, String op, List<String> columns) {
    return group.allReduceByPosition(input, reduction(op), columns.toArray(String[]::new));
  }

  public static Dataset<Row> reduceByKey(
      SparkCollectives group,
      Dataset<Row> input,
      List<String> keys,
      String op,
      List<String> columns) {
    return group.reduceByKey(input, keys, reduction(op), columns.toArray(String[]::new));
  }

  /** Takes a schema as JSON or as DDL. */
  public static StructType parse(String schema) {
    return schema.startsWith("{")
        ? (StructType) DataType.fromJson(schema)
        : StructType.fromDDL(schema);
  }

  /** Returns where to read the parts of all ranks' pickled results. Py4J is slow with bytes. */
  public static Object[] run(SparkCollectives facade, Dataset<Row> input, PythonFunction function) {
    Group group = Group.behind(facade);
    List<byte[]> parts = group.collect(input, PythonBody.program(group, input, null, function));
    return PythonRDD.serveIterator(ScalaBridge.toScala(parts.iterator()), "spark-nccl-results");
  }

  public static Dataset<Row> mapInPython(
      SparkCollectives facade, Dataset<Row> input, StructType schema, PythonFunction function) {
    if (CharVarcharUtils.hasCharVarchar(schema)) {
      throw new IllegalArgumentException(
          "Invalid schema " + schema.simpleString() + ": use string for char and varchar.");
    }
    Group group = Group.behind(facade);
    return group.call(input, PythonBody.program(group, input, schema, function));
  }

  public static Dataset<Row> mapRanks(
      SparkCollectives group, Dataset<Row> input, StructType schema, String className) {
    RankFunction function;
    try {
      function =
          Class.forName(className, false, Thread.currentThread().getContextClassLoader())
              .asSubclass(RankFunction.class)
              .getConstructor()
              .newInstance();
    } catch (ReflectiveOperationException | ClassCastException e) {
      throw new IllegalArgumentException(
          "Invalid function "
              + className
              + ": name a public RankFunction class with no constructor arguments, in a jar that the session started with. ("
              + e
              + ")",
          e);
    }
    return group.mapRanks(input, schema, function);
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
  public static boolean leftToSpark(Estimator<?> estimator, ParamMap[] grid, Evaluator evaluator) {
    return new Tuning.Request(estimator, List.of(grid), evaluator, false).leftToSpark();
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

  static ReduceOp reduction(String op) {
    return Arrays.stream(ReduceOp.values())
        .filter(known -> known.name().equalsIgnoreCase(op))
        .findAny()
        .orElseThrow(
            () ->
                new IllegalArgumentException(
                    "Invalid reduction \"" + op + "\": use sum, prod, min, max or avg."));
  }
}
