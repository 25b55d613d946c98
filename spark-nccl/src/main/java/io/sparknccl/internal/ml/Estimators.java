package io.sparknccl.internal.ml;

import io.sparknccl.internal.ml.data.TrainingColumns;
import io.sparknccl.internal.nccl.GpuStack;
import io.sparknccl.internal.settings.Settings;
import io.sparknccl.internal.tcp.TcpBackend;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamValidators;
import org.apache.spark.ml.param.Params;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** What the estimators share. Each extends one of MLlib's, so they can have no base class. */
public final class Estimators {
  public static final String AUTO = "auto";

  private static final Set<String> COMMON =
      Set.of("numRanks", "backend", "featuresCol", "weightCol", "predictionCol", "maxIter", "tol");

  private Estimators() {}

  public static IntParam numRanks(String uid) {
    return new IntParam(
        uid,
        "numRanks",
        "the number of ranks, or 0 for spark.nccl.ranks or else one on each executor",
        ParamValidators.gtEq(0));
  }

  public static Param<String> backend(String uid) {
    return new Param<>(
        uid,
        "backend",
        "nccl, tcp, or auto to follow spark.nccl.backend",
        ParamValidators.inArray(List.of(AUTO, GpuStack.NAME, TcpBackend.NAME)));
  }

  /** Returns the settings that these parameters override. */
  public static Map<String, String> overrides(int numRanks, String backend) {
    Map<String, String> settings = new HashMap<>();
    if (numRanks > 0) {
      settings.put(Settings.RANKS, Integer.toString(numRanks));
    }
    if (!backend.equals(AUTO)) {
      settings.put(Settings.BACKEND, backend);
    }
    return settings;
  }

  /**
   * Refuses every parameter that is set away from its default and is not known to be honoured, so
   * that one from a later Spark is never ignored.
   *
   * @param honoured beside those that all estimators have
   */
  public static void refuseOthers(Params estimator, String... honoured) {
    for (Param<?> param : estimator.params()) {
      if (!COMMON.contains(param.name())
          && !List.of(honoured).contains(param.name())
          && estimator.isSet(param)
          && !estimator.get(param).equals(estimator.getDefault(param))) {
        throw unsupported(estimator, param.name() + " = " + estimator.getOrDefault(param));
      }
    }
  }

  public static IllegalArgumentException unsupported(Params estimator, String what) {
    return new IllegalArgumentException(
        "Cannot fit with %s: %s does not support it. Leave it unset, or use MLlib's own estimator."
            .formatted(what, estimator.getClass().getSimpleName()));
  }

  /** Returns the weight column, or null if there is none. */
  public static @Nullable String weightColumn(Params estimator) {
    Param<Object> param = estimator.getParam("weightCol");
    String name = estimator.isDefined(param) ? (String) estimator.getOrDefault(param) : "";
    return name.isEmpty() ? null : name;
  }

  /** Returns a schema in which an array of features counts as a vector. */
  public static StructType withVectors(StructType schema, String features) {
    return new StructType(
        Arrays.stream(schema.fields())
            .map(
                f ->
                    f.name().equals(features) && TrainingColumns.isArray(f.dataType())
                        ? new StructField(
                            features, SQLDataTypes.VectorType(), f.nullable(), f.metadata())
                        : f)
            .toArray(StructField[]::new));
  }

  /** Returns the data with its features as vectors, which MLlib's linear models insist on. */
  public static Dataset<?> withVectors(Dataset<?> data, String features) {
    return withVectors(data.schema(), features).equals(data.schema())
        ? data
        : data.withColumn(
            features, org.apache.spark.ml.functions.array_to_vector(data.col(features)));
  }
}
