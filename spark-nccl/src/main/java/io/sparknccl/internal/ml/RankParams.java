package io.sparknccl.internal.ml;

import io.sparknccl.CallMetrics;
import io.sparknccl.internal.nccl.GpuStack;
import io.sparknccl.internal.settings.Settings;
import io.sparknccl.internal.tcp.TcpBackend;
import java.io.Serializable;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamValidators;
import org.apache.spark.ml.param.Params;
import org.jspecify.annotations.Nullable;

/** What each estimator adds to MLlib's: three parameters, and the metrics of its latest fit. */
public final class RankParams implements Serializable {
  private static final long serialVersionUID = 1;
  private static final String AUTO = "auto";
  private static final String FLOAT64 = "float64";

  @SuppressWarnings("serial") // Estimators are serializable.
  private final Params owner;

  private final IntParam numRanks;
  private final Param<String> backend;
  private final Param<String> precision;
  private transient volatile @Nullable CallMetrics lastMetrics;

  /**
   * Makes the parameters, with their defaults. The owner has a public method for each, by which
   * Spark finds it.
   */
  public RankParams(Params owner) {
    this.owner = owner;
    this.numRanks =
        new IntParam(
            owner.uid(),
            "numRanks",
            "the number of ranks, or 0 for spark.nccl.ranks or else one on each executor",
            ParamValidators.gtEq(0));
    this.backend =
        new Param<>(
            owner.uid(),
            "backend",
            "nccl, tcp, or auto to follow spark.nccl.backend",
            ParamValidators.inArray(List.of(AUTO, GpuStack.NAME, TcpBackend.NAME)));
    this.precision =
        new Param<>(
            owner.uid(),
            "precision",
            "float64, or float32 to store dense rows in half the memory",
            ParamValidators.inArray(List.of(FLOAT64, "float32")));
    owner.setDefault(precision, FLOAT64);
    owner.setDefault(numRanks, 0);
    owner.setDefault(backend, AUTO);
  }

  public IntParam numRanks() {
    return numRanks;
  }

  public Param<String> backend() {
    return backend;
  }

  public Param<String> precision() {
    return precision;
  }

  public Optional<CallMetrics> lastMetrics() {
    return Optional.ofNullable(lastMetrics);
  }

  String uid() {
    return owner.uid();
  }

  void fitted(CallMetrics metrics) {
    lastMetrics = metrics;
  }

  int valueBytes() {
    return owner.getOrDefault(precision).equals(FLOAT64) ? Double.BYTES : Float.BYTES;
  }

  /** The session's settings that these override. */
  Map<String, String> overrides() {
    Map<String, String> settings = new HashMap<>();
    if ((Integer) owner.getOrDefault(numRanks) > 0) {
      settings.put(Settings.RANKS, owner.getOrDefault(numRanks).toString());
    }
    if (!owner.getOrDefault(backend).equals(AUTO)) {
      settings.put(Settings.BACKEND, owner.getOrDefault(backend));
    }
    return settings;
  }
}
