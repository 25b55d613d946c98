package io.sparknccl.internal.doctor;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.comm.Interfaces;
import io.sparknccl.internal.comm.Versions;
import io.sparknccl.internal.nccl.Advice;
import io.sparknccl.internal.nccl.GpuStack;
import io.sparknccl.internal.nccl.NcclBackend;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.settings.Settings;
import io.sparknccl.internal.stage.storage.ExecutorLocation;
import java.io.File;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.TaskContext;
import org.apache.spark.resource.ResourceInformation;

/**
 * What the doctor finds on one executor.
 *
 * @param facts those of a GPU rank there, or none
 */
record Probe(ExecutorLocation place, List<Finding> findings, Map<String, String> facts)
    implements Serializable {
  /** NCCL's segments for a few peers take tens of MiB; Docker's default is 64. */
  private static final long LEAST_SHARED_BYTES = 256L << 20;

  /** Call it on a task's thread. */
  static Probe run(boolean nccl, boolean local) {
    ExecutorLocation place = ExecutorLocation.here();
    String name = name(place);
    List<Finding> findings = new ArrayList<>();
    Runtime runtime = Runtime.getRuntime();
    findings.add(
        Finding.ok(
            name,
            "process",
            "spark-nccl %s, Java %s, %d MiB of heap, %s"
                .formatted(
                    Versions.LIBRARY,
                    Runtime.version().feature(),
                    runtime.maxMemory() >> 20,
                    Messages.count(runtime.availableProcessors(), "processor"))));
    findings.add(network(place, nccl && !local));
    long shared = new File("/dev/shm").getUsableSpace();
    String free = (shared >> 20) + " MiB free in /dev/shm";
    findings.add(
        nccl && !local && shared < LEAST_SHARED_BYTES
            ? Finding.warning(
                name, "shared memory", free + ", which is little for NCCL. " + Advice.SHARED_MEMORY)
            : Finding.ok(name, "shared memory", free));
    Map<String, String> facts = Map.of();
    if (nccl) {
      facts = gpu(name, local, findings);
    } else if (!local && Files.exists(Path.of("/dev/nvidiactl"))) {
      findings.add(
          Finding.warning(
              name,
              "GPU",
              "This host has a GPU, but the tcp back end runs. Workers must offer their GPUs too.",
              Doctor.EXECUTOR_GPU,
              Doctor.TASK_GPU));
    }
    return new Probe(place, findings, facts);
  }

  static String name(ExecutorLocation place) {
    return "executor " + place.executor() + " on " + place.host();
  }

  private static Finding network(ExecutorLocation place, boolean ncclCrossesIt) {
    Optional<String> sparks = Interfaces.holding(place.host());
    String detail = Interfaces.describe() + sparks.map(name -> "; Spark uses " + name).orElse("");
    // NCCL takes the first that is neither loopback nor Docker's, and does not test it.
    long candidates =
        Interfaces.names().stream()
            .filter(name -> !name.equals("lo") && !name.startsWith("docker"))
            .count();
    return ncclCrossesIt
            && candidates > 1
            && sparks.isPresent()
            && System.getenv("NCCL_SOCKET_IFNAME") == null
        ? Finding.warning(
            name(place),
            "interfaces",
            detail + ", and NCCL may pick another",
            "spark.executorEnv.NCCL_SOCKET_IFNAME=" + sparks.get(),
            "spark.nccl.idSource=rank0")
        : Finding.ok(name(place), "interfaces", detail);
  }

  private static Map<String, String> gpu(String name, boolean local, List<Finding> findings) {
    ResourceInformation assigned = TaskContext.get().resourcesJMap().get("gpu");
    NcclBackend backend;
    try {
      backend =
          GpuStack.withCudf(assigned == null ? List.of() : List.of(assigned.addresses()), local);
      GpuReport.describe(backend)
          .forEach((check, detail) -> findings.add(Finding.ok(name, check, detail)));
    } catch (RuntimeException e) {
      findings.add(
          Finding.error(name, "GPU", String.valueOf(e.getMessage()), Settings.BACKEND + "=tcp"));
      return Map.of();
    }
    try {
      GpuReport.checkTraining(backend.device());
      findings.add(
          Finding.ok(name, "training", "cuBLAS loads, and NVRTC compiled a kernel that ran"));
    } catch (CollectiveException e) {
      findings.add(Finding.warning(name, "training", String.valueOf(e.getMessage())));
    }
    findings.add(Finding.ok(name, "libraries", GpuReport.libraries()));
    return backend.facts();
  }
}
