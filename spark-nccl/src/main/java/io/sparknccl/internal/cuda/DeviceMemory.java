package io.sparknccl.internal.cuda;

import io.sparknccl.internal.comm.Memory;
import java.util.Optional;
import org.bytedeco.cuda.cudart.cudaIpcMemHandle_t;
import org.bytedeco.cuda.global.cudart;
import org.bytedeco.javacpp.Pointer;

/** Memory on a GPU, from any allocator. */
public final class DeviceMemory extends Memory {
  private final int device;
  private final long address;
  private final Runnable deallocator;

  public DeviceMemory(int device, long address, Runnable deallocator) {
    this.device = device;
    this.address = address;
    this.deallocator = deallocator;
  }

  /**
   * Allocates with cudaMalloc or, while a launch is running, from CUDA's stream-ordered pool, which
   * waits for no kernel.
   */
  public static DeviceMemory allocate(int device, long bytes) {
    Pointer pointer = new Pointer();
    long size = Math.max(1, bytes);
    String action = "allocate " + bytes + " bytes on GPU " + device;
    return CudaDevices.on(
        device,
        () -> {
          Optional<Integer> result =
              RunningLaunches.OF_PROCESS.unlessRunning(() -> cudart.cudaMalloc(pointer, size));
          if (result.isPresent()) {
            CudaDevices.check(action, result.get());
            return owning(
                device,
                pointer.address(),
                () -> CudaDevices.check("free GPU memory", cudart.cudaFree(pointer)));
          }
          CudaDevices.check(
              action, cudart.cudaMallocAsync(pointer, size, cudart.cudaStreamPerThread()));
          CudaDevices.synchronize();
          Runnable free =
              () ->
                  CudaDevices.check(
                      "free GPU memory",
                      cudart.cudaFreeAsync(pointer, cudart.cudaStreamPerThread()));
          return new DeviceMemory(device, pointer.address(), () -> CudaDevices.runOn(device, free));
        });
  }

  /** Opens memory that another process has allocated, by its CUDA IPC handle. */
  public static DeviceMemory open(int device, byte[] handle) {
    Pointer pointer = new Pointer();
    try (cudaIpcMemHandle_t parsed = new cudaIpcMemHandle_t()) {
      parsed.reserved().put(handle, 0, handle.length);
      CudaDevices.runOn(
          device,
          () ->
              CudaDevices.check(
                  "open another process's GPU memory",
                  cudart.cudaIpcOpenMemHandle(
                      pointer, parsed, cudart.cudaIpcMemLazyEnablePeerAccess)));
    }
    // This fails only after an error that the next use of the GPU reports.
    return owning(device, pointer.address(), () -> cudart.cudaIpcCloseMemHandle(pointer));
  }

  /** Returns memory that is freed by a call that may wait for running kernels. */
  public static DeviceMemory owning(int device, long address, Runnable free) {
    return new DeviceMemory(
        device,
        address,
        () -> RunningLaunches.OF_PROCESS.afterwards(() -> CudaDevices.runOn(device, free)));
  }

  public long address() {
    return address;
  }

  public int device() {
    return device;
  }

  @Override
  public void copyFrom(long offset, Object array, int index, int count) {
    PinnedCopier.use(device, copier -> copier.upload(array, index, count, address + offset));
  }

  @Override
  public void copyTo(long offset, Object array, int index, int count) {
    PinnedCopier.use(device, copier -> copier.download(address + offset, array, index, count));
  }

  /** All devices share one address space, and two wrappers may cover the same bytes. */
  @Override
  protected Object space() {
    return DeviceMemory.class;
  }

  @Override
  protected long origin() {
    return address;
  }

  @Override
  protected void free() {
    deallocator.run();
  }
}
