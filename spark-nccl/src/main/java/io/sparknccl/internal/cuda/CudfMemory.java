package io.sparknccl.internal.cuda;

import ai.rapids.cudf.Cuda;
import ai.rapids.cudf.CudaFatalException;
import ai.rapids.cudf.DeviceMemoryBuffer;
import ai.rapids.cudf.NativeDepsLoader;
import ai.rapids.cudf.Rmm;
import io.sparknccl.CollectiveException;
import io.sparknccl.internal.comm.Memory;
import io.sparknccl.internal.comm.Region;
import io.sparknccl.internal.settings.PoolOptions;

/** Device memory from cuDF's allocator, RMM, which serves one GPU for the life of the process. */
public final class CudfMemory {

  private CudfMemory() {}

  /** Loads cuDF for a device, and makes that device the calling thread's. */
  public static synchronized void bind(int device) {
    NativeDepsLoader.loadNativeDeps();
    if (!NativeDepsLoader.libraryLoaded()) {
      throw new CollectiveException(
          "Cannot load cuDF's native libraries; this process's log has the reason. They need about"
              + " 1 GB in java.io.tmpdir. This bundle goes with "
              + CudaLibraries.cudfFor(CudaLibraries.MAJOR)
              + ".");
    }
    if (Cuda.getRuntimeVersion() / 1000 > Cuda.getDriverVersion() / 1000) {
      throw new CollectiveException(
          "Cannot use cuDF for CUDA 13, because this machine's driver is for CUDA 12: use "
              + CudaLibraries.cudfFor(12)
              + ".");
    }
    // The RAPIDS Accelerator, where present, owns RMM and has set it up before any task.
    if (!Rmm.isInitialized()) {
      Cuda.setDevice(device);
      DevicePool.install(PoolOptions.DEFAULT);
    }
    Cuda.autoSetDevice();
    if (Cuda.getDevice() != device) {
      throw new CollectiveException(
          "Cannot use GPU %d: cuDF in this process is bound to GPU %d. Give each executor one GPU with spark.executor.resource.gpu.amount=1."
              .formatted(device, Cuda.getDevice()));
    }
  }

  public static Memory allocate(int device, long bytes) {
    DeviceMemoryBuffer buffer = allocate(bytes);
    // A pool may hand out memory that this thread's stream is still using.
    Cuda.DEFAULT_STREAM.sync();
    return new DeviceMemory(device, buffer.getAddress(), buffer::close);
  }

  /** Allocates at least one byte, and fails without ending the executor. */
  public static DeviceMemoryBuffer allocate(long bytes) {
    try {
      return DeviceMemoryBuffer.allocate(Math.max(1, bytes));
    } catch (OutOfMemoryError | RuntimeException e) {
      if (OutOfDeviceMemory.matches(e)) {
        throw OutOfDeviceMemory.report(bytes + " bytes", DevicePool.available(), e);
      }
      throw e;
    }
  }

  /** Returns bytes that cuDF allocated. The caller keeps them valid until {@code release} runs. */
  public static Region region(long address, long bytes, Runnable release) {
    Cuda.autoSetDevice();
    // Outside Spark, the thread's device need not be the one that cuDF allocated on.
    int device = CudaDevices.holder(address).orElseGet(Cuda::getDevice);
    return new Region(new DeviceMemory(device, address, release), 0, bytes);
  }

  /** Whether cuDF has met an error that stays with the process. */
  public static boolean isFatal(Throwable error) {
    return error instanceof CudaFatalException;
  }
}
