package io.sparknccl.nccl;

import io.sparknccl.Buffer;
import io.sparknccl.Communicator;
import io.sparknccl.ElementType;
import io.sparknccl.internal.cuda.CudaDevices;
import io.sparknccl.internal.nccl.GpuStack;
import io.sparknccl.internal.nccl.NativeAccess;
import io.sparknccl.internal.nccl.NcclBackend;
import java.util.List;
import java.util.stream.IntStream;

/**
 * NCCL's own features. A communicator given to these methods must be on that back end, and none of
 * them may be called inside a group.
 */
public final class Nccl {
  private Nccl() {}

  /** Native code that uses a communicator. */
  @FunctionalInterface
  public interface NativeWork {
    /**
     * Starts the work, and need not wait for it.
     *
     * @param communicator a non-blocking {@code ncclComm_t}
     * @param stream the {@code cudaStream_t} on which its collectives run
     */
    void run(long communicator, long stream);
  }

  /** The version of the library that this process has loaded, such as {@code "2.28.3"}. */
  public static String version() {
    return GpuStack.ncclVersion();
  }

  /** The GPUs that this process sees, in CUDA's order. */
  public static List<Gpu> gpus() {
    GpuStack.loadNccl();
    return IntStream.range(0, CudaDevices.uuids().size()).mapToObj(Gpu::new).toList();
  }

  /**
   * Registers a buffer, so that NCCL can move it without staging where the hardware allows. If one
   * rank passes registered buffers to a call, all must. A range inside one that is already
   * registered shares that registration.
   */
  public static Registration register(Communicator comm, Buffer buffer) {
    return new Registration(new NativeAccess(comm).register(buffer));
  }

  /**
   * Allocates memory with {@code ncclMemAlloc} and makes it a window. Every rank calls it, with the
   * same size. It needs NCCL 2.28.
   */
  public static Window allocateWindow(Communicator comm, ElementType type, long count) {
    return new Window(new NativeAccess(comm).allocateWindow(type, count));
  }

  /**
   * Whether {@code ncclDevCommCreate} would accept this communicator, which it does where windows
   * are {@linkplain Window#isSymmetric symmetric}. Every rank calls it.
   */
  public static boolean supportsDeviceApi(Communicator comm) {
    NcclBackend.communicator(comm);
    if (!NativeAccess.hasWindows()) {
      return false;
    }
    try (Window probe = allocateWindow(comm, ElementType.INT8, 4096)) {
      return probe.isSymmetric();
    }
  }

  /** The device address of a buffer, for kernels. It is valid while the buffer is open. */
  public static long address(Buffer buffer) {
    return NativeAccess.address(buffer);
  }

  /**
   * Runs native code on the communicator's own thread, in order with its calls, and waits under the
   * timeout for the stream and for any NCCL call that is still in progress.
   *
   * <p>The handles are valid only inside {@code work}, which must not call {@code comm}. What it
   * does is outside the check that ranks agree. If it throws, the communicator fails.
   */
  public static void launch(Communicator comm, NativeWork work) {
    new NativeAccess(comm).launch(work::run);
  }
}
