package io.sparknccl.internal.python;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparknccl.CollectiveException;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.comm.Versions;
import io.sparknccl.internal.ml.RecentFits;
import io.sparknccl.internal.ml.Tuning;
import io.sparknccl.internal.stage.driver.Group;
import io.sparknccl.spark.RankFunction;
import io.sparknccl.spark.SparkCollectives;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.api.python.PythonFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.util.CharVarcharUtils;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * Carries out what the Python package asks, whether through Py4J or Spark Connect. A request is a
 * JSON object, whose "call" names the Python method.
 */
public final class Requests {
  private static final ObjectMapper JSON = new ObjectMapper();

  /** The parts of all ranks' pickled results. */
  public record Parts(List<byte[]> all) {}

  private Requests() {}

  public static JsonNode parse(String request) {
    try {
      return JSON.readTree(request);
    } catch (JsonProcessingException e) {
      throw new IllegalArgumentException("Invalid request: " + e.getOriginalMessage(), e);
    }
  }

  /** Returns a group with the request's options, or for "doctor" the report on one. */
  public static Object open(SparkSession spark, JsonNode request) {
    SparkCollectives.Builder builder = SparkCollectives.builder(spark);
    if (request.has("ranks")) {
      builder.ranks(request.path("ranks").asInt());
    }
    if (request.has("backend")) {
      builder.backend(text(request, "backend"));
    }
    if (request.has("timeout")) {
      builder.timeout(Duration.ofMillis(Math.round(request.path("timeout").asDouble() * 1000)));
    }
    return text(request, "call").equals("doctor") ? builder.doctor() : builder.build();
  }

  /**
   * Returns a DataFrame, text, {@link Parts} or null.
   *
   * @param group null for a request that needs none
   * @param input the session's empty DataFrame, if the request has none
   */
  public static @Nullable Object answer(
      @Nullable SparkCollectives group,
      JsonNode request,
      Dataset<Row> input,
      @Nullable PythonFunction function) {
    switch (text(request, "call")) {
      case "release" -> SparkCollectives.release(input);
      case "log_fallback" -> Tuning.logFallback(text(request, "reason"));
      case "uncache" -> requireNonNull(group).uncache(input);
      case "close" -> requireNonNull(group).close();
      case "parse" -> {
        return schema(request).json();
      }
      case "fit_metrics" -> {
        return PythonApi.describe(RecentFits.of(input.sparkSession(), text(request, "uid")));
      }
      default -> {
        return call(requireNonNull(group), request, input, function);
      }
    }
    return null;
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

  private static @Nullable Object call(
      SparkCollectives group,
      JsonNode request,
      Dataset<Row> input,
      @Nullable PythonFunction function) {
    String[] columns = names(request, "columns");
    return switch (text(request, "call")) {
      case "describe" ->
          JSON.createArrayNode()
              .add(group.ranks())
              .add(group.backend())
              .add(group.toString())
              .toString();
      case "all_reduce" -> group.allReduce(input, op(request), columns);
      case "all_reduce_by_position" -> group.allReduceByPosition(input, op(request), columns);
      case "reduce_by_key" ->
          group.reduceByKey(input, List.of(names(request, "keys")), op(request), columns);
      case "aggregate" -> group.aggregate(input);
      case "explain" -> group.explain(input);
      case "all_gather" -> group.allGather(input);
      case "cache" -> group.cache(input);
      case "last_metrics" -> PythonApi.describe(group.lastMetrics());
      case "run" -> run(Group.behind(group), input, requireNonNull(function));
      case "map_ranks" ->
          function == null
              ? group.mapRanks(input, schema(request), rankFunction(text(request, "name")))
              : mapInPython(Group.behind(group), input, schema(request), function);
      default ->
          throw new CollectiveException(
              "Cannot run %s: spark-nccl's jar is version %s. Install the same version of the Python package."
                  .formatted(text(request, "call"), Versions.LIBRARY));
    };
  }

  private static Parts run(Group group, Dataset<Row> input, PythonFunction function) {
    return new Parts(group.collect(input, PythonBody.program(group, input, null, function)));
  }

  private static Dataset<Row> mapInPython(
      Group group, Dataset<Row> input, StructType schema, PythonFunction function) {
    if (CharVarcharUtils.hasCharVarchar(schema)) {
      throw new IllegalArgumentException(
          "Invalid schema " + schema.simpleString() + ": use string for char and varchar.");
    }
    return group.call(input, PythonBody.program(group, input, schema, function));
  }

  private static RankFunction rankFunction(String className) {
    try {
      return Class.forName(className, false, Thread.currentThread().getContextClassLoader())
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
  }

  /** Takes JSON or DDL. */
  private static StructType schema(JsonNode request) {
    String schema = text(request, "schema");
    return schema.startsWith("{")
        ? (StructType) DataType.fromJson(schema)
        : StructType.fromDDL(schema);
  }

  private static ReduceOp op(JsonNode request) {
    return reduction(text(request, "op"));
  }

  private static String[] names(JsonNode request, String field) {
    return request.has(field)
        ? JSON.convertValue(request.get(field), String[].class)
        : new String[0];
  }

  private static String text(JsonNode request, String field) {
    return request.path(field).asText();
  }
}
