package io.sparknccl.nccl;

import io.sparknccl.internal.cuda.CudaDevices;

/**
 * A GPU, and what its driver supports. Network adapters must support the same for NCCL to use it.
 */
public final class Gpu {
  private final int device;

  Gpu(int device) {
    this.device = device;
  }

  /** CUDA's number for it in this process. */
  public int device() {
    return device;
  }

  /** As nvidia-smi prints it. */
  public String uuid() {
    return CudaDevices.uuids().get(device);
  }

  public boolean supportsGpuDirectRdma() {
    return CudaDevices.supportsGpuDirectRdma(device);
  }

  public boolean supportsDmaBuf() {
    return CudaDevices.supportsDmaBuf(device);
  }

  @Override
  public String toString() {
    return "GPU %d (%s, GPUDirect RDMA: %s, DMA-BUF: %s)"
        .formatted(device, uuid(), supportsGpuDirectRdma(), supportsDmaBuf());
  }
}
