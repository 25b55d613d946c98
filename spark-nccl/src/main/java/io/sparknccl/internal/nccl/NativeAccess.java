package io.sparknccl.internal.nccl;

import io.sparknccl.Buffer;
import io.sparknccl.CollectiveException;
import io.sparknccl.Communicator;
import io.sparknccl.ElementType;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.comm.CheckedCommunicator;
import io.sparknccl.internal.comm.Region;
import io.sparknccl.internal.comm.TypedBuffer;
import io.sparknccl.internal.cuda.Address;
import io.sparknccl.internal.cuda.CudaDevices;
import io.sparknccl.internal.cuda.DeviceMemory;
import java.util.function.BiConsumer;
import org.bytedeco.cuda.global.cudart;
import org.bytedeco.cuda.global.nccl;
import org.bytedeco.cuda.nccl.ncclComm;
import org.bytedeco.javacpp.Pointer;
import org.bytedeco.javacpp.PointerPointer;

/** What one communicator has on NCCL alone: registrations, windows and its native handles. */
public final class NativeAccess {
  /**
   * Earlier versions lack windows or the device API, and calling a missing function ends the JVM.
   */
  private static final int FIRST_VERSION_WITH_WINDOWS = 22800;

  private static final int FIRST_VERSION_WITH_REGISTRATION = 21900;

  private final CheckedCommunicator comm;

  public NativeAccess(Communicator comm) {
    this.comm = NcclBackend.communicator(comm);
  }

  /** A handle that NCCL gave for a buffer. */
  public static final class Handle {
    private final Buffer buffer;
    private volatile long value;
    private volatile boolean onDevice;
    private volatile boolean open = true;
    private Runnable end = () -> {};

    private Handle(Buffer buffer) {
      this.buffer = buffer;
    }

    public Buffer buffer() {
      checkOpen();
      return buffer;
    }

    public long value() {
      checkOpen();
      return value;
    }

    /** Whether the handle itself is in device memory, as a window's is when it is symmetric. */
    public boolean isOnDevice() {
      checkOpen();
      return onDevice;
    }

    public boolean isOpen() {
      return open;
    }

    public void close() {
      end.run();
    }

    private void checkOpen() {
      if (!open) {
        throw new IllegalStateException(
            "Cannot use this registration of "
                + buffer
                + ": it, its buffer or its communicator is closed.");
      }
    }
  }

  private interface Begin {
    int call(ncclComm comm, PointerPointer<?> handle);
  }

  private interface End {
    int call(ncclComm comm, Pointer handle);
  }

  public static boolean hasWindows() {
    return GpuStack.loadNccl() >= FIRST_VERSION_WITH_WINDOWS;
  }

  /** Returns the device address of an open buffer. */
  public static long address(Buffer buffer) {
    Region region = TypedBuffer.typed(buffer).region();
    if (!(region.memory() instanceof DeviceMemory memory)) {
      throw new IllegalArgumentException("Invalid buffer " + buffer + ": it is not on a GPU.");
    }
    memory.retain();
    memory.release();
    return memory.address() + region.offset();
  }

  /** NCCL itself counts registrations, and finds the one that covers a range. */
  public Handle register(Buffer buffer) {
    require(GpuStack.loadNccl() >= FIRST_VERSION_WITH_REGISTRATION, "register a buffer", "2.19");
    Address address = new Address(address(buffer));
    long bytes = bytes(buffer.type(), buffer.count());
    return attach(
        "ncclCommRegister",
        TypedBuffer.typed(buffer),
        (c, handle) -> nccl.ncclCommRegister(c, address, bytes, handle),
        nccl::ncclCommDeregister);
  }

  /** A collective call. Closing the handle's buffer ends the window. */
  public Handle allocateWindow(ElementType type, long count) {
    require(hasWindows(), "make a window", "2.28");
    comm.checkNoGroup("allocateWindow");
    long bytes = bytes(type, count);
    long[] extremes = comm.allReduce(new long[] {bytes, -bytes}, ReduceOp.MAX);
    if (extremes[0] != -extremes[1]) {
      throw new IllegalArgumentException(
          "Invalid window: the ranks ask for sizes from %d to %d bytes."
              .formatted(-extremes[1], extremes[0]));
    }
    int device = ((NcclBackend) comm.transportThread().backend()).device();
    TypedBuffer buffer = comm.allocate(type, count, size -> allocateForWindow(device, size));
    Address address = Address.of(buffer.region());
    return attach(
        "ncclCommWindowRegister",
        buffer,
        (c, handle) ->
            nccl.ncclCommWindowRegister(c, address, bytes, handle, nccl.NCCL_WIN_COLL_SYMMETRIC),
        NcclLibrary::deregisterWindow);
  }

  /** Runs code with the addresses of the ncclComm_t and its cudaStream_t. */
  public void launch(BiConsumer<Long, Long> work) {
    comm.run(
        "a native launch",
        (transport, abortCheck) -> ((NcclTransport) transport).launchNative(work, abortCheck));
  }

  private Handle attach(String name, TypedBuffer buffer, Begin begin, End end) {
    Handle handle = new Handle(buffer);
    handle.end =
        comm.attach(
            name,
            buffer.region().memory(),
            (transport, abortCheck) -> {
              // NCCL may write the handle later, from another thread, so it cannot be on the stack.
              try (PointerPointer<?> slot = new PointerPointer<>(1).put(0, (Pointer) null)) {
                ((NcclTransport) transport).call(name, c -> begin.call(c, slot), abortCheck);
                handle.value = slot.get(0) == null ? 0 : slot.get(0).address();
              }
              handle.onDevice = handle.value != 0 && CudaDevices.isOnDevice(handle.value);
              return later -> {
                if (handle.value != 0) {
                  ((NcclTransport) later)
                      .undo("undoing " + name, c -> end.call(c, new Address(handle.value)));
                }
              };
            },
            () -> handle.open = false);
    return handle;
  }

  private static long bytes(ElementType type, long count) {
    if (count <= 0 || count > Long.MAX_VALUE / type.bytes()) {
      throw new IllegalArgumentException("Invalid count " + count + " of elements to register.");
    }
    return count * type.bytes();
  }

  private static void require(boolean present, String action, String version) {
    if (!present) {
      throw new UnsupportedOperationException(
          "Cannot "
              + action
              + " with NCCL "
              + GpuStack.ncclVersion()
              + ": that needs "
              + version
              + ".");
    }
  }

  /** Allocates with ncclMemAlloc, as windows need. */
  private static DeviceMemory allocateForWindow(int device, long bytes) {
    Pointer pointer = new Pointer();
    if (CudaDevices.on(device, () -> nccl.ncclMemAlloc(pointer, bytes)) != nccl.ncclSuccess) {
      cudart.cudaGetLastError();
      throw new CollectiveException(
          "Cannot allocate " + bytes + " bytes on GPU " + device + " with ncclMemAlloc.");
    }
    return DeviceMemory.owning(
        device,
        pointer.address(),
        () -> NcclLibrary.check("ncclMemFree", nccl.ncclMemFree(pointer), null));
  }
}
