package io.sparknccl.internal.stage.driver;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.nccl.GpuStack;
import io.sparknccl.internal.settings.Settings;
import io.sparknccl.internal.tcp.TcpBackend;
import java.util.List;
import java.util.Optional;

/** Which back end a group runs on, and why. */
public record BackendChoice(String name, String reason) {
  public static BackendChoice make(Settings settings, Cluster cluster) {
    if (!settings.backend().equals(Settings.AUTO)) {
      return new BackendChoice(settings.backend(), "it was asked for");
    }
    if (cluster.schedulesGpus()) {
      return new BackendChoice(GpuStack.NAME, "Spark assigns GPUs to the executors");
    }
    if (!cluster.isLocal()) {
      return new BackendChoice(TcpBackend.NAME, "spark.executor.resource.gpu.amount is not set");
    }
    Optional<String> absence = GpuStack.absence();
    if (absence.isPresent()) {
      return new BackendChoice(TcpBackend.NAME, absence.get());
    }
    if (settings.ranks() > 1) {
      return new BackendChoice(TcpBackend.NAME, "local mode has room for one GPU rank only");
    }
    try {
      GpuStack.withCudf(List.of(), true);
      return new BackendChoice(GpuStack.NAME, "this machine has a GPU");
    } catch (CollectiveException e) {
      return new BackendChoice(TcpBackend.NAME, "the GPU is not usable. " + e.getMessage());
    }
  }

  public boolean isNccl() {
    return name.equals(GpuStack.NAME);
  }
}
