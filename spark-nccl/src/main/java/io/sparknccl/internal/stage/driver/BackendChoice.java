package io.sparknccl.internal.stage.driver;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.nccl.GpuStack;
import io.sparknccl.internal.settings.Settings;
import io.sparknccl.internal.stage.executor.BackendProvider;
import java.util.List;
import java.util.Optional;

/** Which back end a group runs on, and why. */
public record BackendChoice(BackendProvider provider, String reason) {
  public static BackendChoice make(Settings settings, Cluster cluster) {
    if (!settings.backend().equals(Settings.AUTO)) {
      return of(settings.backend(), "it was asked for");
    }
    if (cluster.schedulesGpus()) {
      return of(Settings.NCCL, "Spark assigns GPUs to the executors");
    }
    if (!cluster.isLocal()) {
      return of(Settings.TCP, "spark.executor.resource.gpu.amount is not set");
    }
    Optional<String> absence = GpuStack.absence();
    if (absence.isPresent()) {
      return of(Settings.TCP, absence.get());
    }
    if (settings.ranks() > 1) {
      return of(Settings.TCP, "local mode has room for one GPU rank only");
    }
    try {
      GpuStack.withCudf(List.of(), true);
      return of(Settings.NCCL, "this machine has a GPU");
    } catch (CollectiveException e) {
      return of(Settings.TCP, "the GPU is not usable. " + e.getMessage());
    }
  }

  private static BackendChoice of(String name, String reason) {
    return new BackendChoice(BackendProvider.named(name), reason);
  }
}
