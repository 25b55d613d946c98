package io.sparknccl.internal.cuda;

import io.sparknccl.internal.comm.Memory;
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

  /** Allocates with cudaMalloc. */
  public static DeviceMemory allocate(int device, long bytes) {
    CudaDevices.use(device);
    Pointer pointer = new Pointer();
    CudaDevices.check(
        "allocate " + bytes + " bytes on GPU " + device,
        cudart.cudaMalloc(pointer, Math.max(1, bytes)));
    return new DeviceMemory(
        device,
        pointer.address(),
        () -> {
          CudaDevices.use(device);
          CudaDevices.check("free GPU memory", cudart.cudaFree(pointer));
        });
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
