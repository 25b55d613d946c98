package io.sparknccl.internal.nccl;

import io.sparknccl.internal.comm.Interfaces;
import io.sparknccl.internal.cuda.CudaDevices;
import java.util.Locale;

/** Remedies for what NCCL and CUDA report. */
final class Advice {

  private Advice() {}

  /**
   * Returns the remedy for an error, or an empty string. NCCL gives its reasons only as text.
   *
   * @param network whether the error's code is one that a failed connection gives
   */
  static String forNccl(String reason, boolean network) {
    String text = reason.toLowerCase(Locale.ROOT);
    if (text.contains("/dev/shm") || text.contains("shared memory")) {
      return "Give /dev/shm more room (Docker's --shm-size), or set spark.executorEnv.NCCL_SHM_DISABLE=1.";
    }
    if (text.contains("out of memory") || text.contains("cuda calloc")) {
      return "NCCL allocates outside RMM's pool, so leave about 1 GiB of the GPU free; with the RAPIDS Accelerator, raise spark.rapids.memory.gpu.reserve.";
    }
    if (text.contains("illegal")
        || text.contains("misaligned")
        || text.contains("launch failure")) {
      return CudaDevices.FATAL_ADVICE;
    }
    boolean connecting = text.startsWith("ncclcomminit") || text.startsWith("ncclgetuniqueid");
    return network || connecting ? forNetwork() : "";
  }

  static String forNetwork() {
    return "If NCCL cannot connect, set spark.executorEnv.NCCL_SOCKET_IFNAME (now %s) to an interface that all hosts reach, and spark.nccl.idSource=rank0. This host has %s."
        .formatted(
            System.getenv().getOrDefault("NCCL_SOCKET_IFNAME", "unset"), Interfaces.describe());
  }
}
