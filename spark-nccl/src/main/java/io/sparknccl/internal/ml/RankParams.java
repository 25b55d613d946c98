package io.sparknccl.internal.ml;

import io.sparknccl.CallMetrics;
import io.sparknccl.internal.ml.algorithms.Trainer;
import io.sparknccl.internal.ml.data.TrainingColumns;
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
import org.apache.spark.sql.Dataset;
import org.jspecify.annotations.Nullable;

/** What each estimator adds to MLlib's: two parameters, and the metrics of its latest fit. */
public final class RankParams implements Serializable {
  private static final long serialVersionUID = 1;
  private static final String AUTO = "auto";

  @SuppressWarnings("serial") // Estimators are serializable.
  private final Params owner;

  private final IntParam numRanks;
  private final Param<String> backend;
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
    owner.setDefault(numRanks, 0);
    owner.setDefault(backend, AUTO);
  }

  public IntParam numRanks() {
    return numRanks;
  }

  public Param<String> backend() {
    return backend;
  }

  public Optional<CallMetrics> lastMetrics() {
    return Optional.ofNullable(lastMetrics);
  }

  /** Runs a fit under these parameters. */
  public <R extends Trainer.Result, T extends Trainer<R>> Fit<R, T> fit(
      String name, Dataset<?> data, TrainingColumns columns, Fit.Planner<T> planner) {
    Map<String, String> settings = new HashMap<>();
    if ((Integer) owner.getOrDefault(numRanks) > 0) {
      settings.put(Settings.RANKS, owner.getOrDefault(numRanks).toString());
    }
    if (!owner.getOrDefault(backend).equals(AUTO)) {
      settings.put(Settings.BACKEND, owner.getOrDefault(backend));
    }
    Fit<R, T> fit = Fit.run(name, data, columns, settings, planner);
    lastMetrics = fit.metrics();
    return fit;
  }
}
