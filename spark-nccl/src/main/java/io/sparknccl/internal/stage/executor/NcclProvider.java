package io.sparknccl.internal.stage.executor;

import io.sparknccl.CollectiveException;
import io.sparknccl.Communicator;
import io.sparknccl.internal.comm.Backend;
import io.sparknccl.internal.comm.RankSession;
import io.sparknccl.internal.cuda.CudaDevices;
import io.sparknccl.internal.cuda.CudfMemory;
import io.sparknccl.internal.cuda.DevicePool;
import io.sparknccl.internal.cuda.OutOfDeviceMemory;
import io.sparknccl.internal.nccl.GpuRoster;
import io.sparknccl.internal.nccl.GpuStack;
import io.sparknccl.internal.nccl.NcclBackend;
import io.sparknccl.internal.rendezvous.RosterCheck;
import io.sparknccl.internal.settings.Settings;
import io.sparknccl.internal.table.TableStore;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.spark.TaskContext;
import org.apache.spark.resource.ResourceInformation;

/** Ranks on the GPUs that Spark assigns, which connect through NCCL. */
record NcclProvider() implements BackendProvider {
  @Override
  public String name() {
    return Settings.NCCL;
  }

  @Override
  public boolean needsGpu() {
    return true;
  }

  @Override
  public boolean hasTables() {
    return true;
  }

  @Override
  public RosterCheck rosterCheck() {
    return new GpuRoster();
  }

  @Override
  public Optional<String> takeUniqueId(Settings settings) {
    return settings.driverMakesId() && CudaDevices.fatalError().isEmpty()
        ? UniqueIds.take()
        : Optional.empty();
  }

  @Override
  public Communicator join(RankSession.RankAttempt attempt, GroupSpec spec, TaskContext task) {
    CudaDevices.fatalError()
        .ifPresent(
            error -> {
              throw new CollectiveException(
                  "Cannot start after an earlier call's error: "
                      + error
                      + ". "
                      + CudaDevices.FATAL_ADVICE);
            });
    ResourceInformation gpus = task.resourcesJMap().get("gpu");
    NcclBackend nccl =
        GpuStack.withCudf(gpus == null ? List.of() : List.of(gpus.addresses()), spec.isLocal());

    TableStore.sweep();
    DevicePool.enter(spec.settings().pool());
    Backend.Connector withDriversId =
        UniqueIds.read(task)
            .map(id -> nccl.connector(task.partitionId(), spec.ranks(), id))
            .orElse(null);
    return attempt.join(spec.ranks(), nccl, Map.of(), withDriversId, () -> {});
  }

  @Override
  public void leave(boolean failed) {
    if (GpuStack.isBound() && CudaDevices.fatalError().isEmpty()) {
      DevicePool.leave(failed);
    }
  }

  @Override
  public Throwable explain(Throwable error) {
    if (CudfMemory.isFatal(error)) {
      CudaDevices.spoil(String.valueOf(error.getMessage()));
      return new CollectiveException(
          "Cannot use the GPU: " + error.getMessage() + ". " + CudaDevices.FATAL_ADVICE, error);
    }
    return OutOfDeviceMemory.explain(error).<Throwable>map(full -> full).orElse(error);
  }

  @Override
  public boolean isOutOfMemory(Throwable error) {
    return ExceptionUtils.getThrowableList(error).stream()
        .anyMatch(
            cause -> cause instanceof OutOfDeviceMemory || OutOfDeviceMemory.isAccelerators(cause));
  }
}
