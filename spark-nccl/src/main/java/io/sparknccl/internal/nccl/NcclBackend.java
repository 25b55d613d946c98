package io.sparknccl.internal.nccl;

import io.sparknccl.Communicator;
import io.sparknccl.internal.comm.Backend;
import io.sparknccl.internal.comm.CheckedCommunicator;
import io.sparknccl.internal.comm.Memory;
import io.sparknccl.internal.comm.Versions;
import io.sparknccl.internal.cuda.CudaDevices;
import io.sparknccl.internal.cuda.DeviceMemory;
import io.sparknccl.internal.rendezvous.Secret;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.function.LongFunction;

/** The NCCL back end of one rank, on one GPU. */
public final class NcclBackend implements Backend {
  private static final int FIRST_VERSION_SHARING_GPUS = 23000;

  private final int device;
  private final LongFunction<Memory> allocator;

  NcclBackend(int device, LongFunction<Memory> allocator) {
    this.device = device;
    this.allocator = allocator;
  }

  /** Returns the implementation of a user's communicator, which must be on this back end. */
  public static CheckedCommunicator communicator(Communicator comm) {
    if (comm instanceof CheckedCommunicator checked
        && checked.transportThread().backend() instanceof NcclBackend) {
      return checked;
    }
    throw new IllegalArgumentException(
        "Invalid communicator on the " + comm.backend() + " back end: this call needs nccl.");
  }

  public int device() {
    return device;
  }

  @Override
  public String name() {
    return GpuStack.NAME;
  }

  /** A non-blocking communicator keeps state in the thread that made it. */
  @Override
  public boolean needsOwnThread() {
    return true;
  }

  @Override
  public Map<String, String> facts() {
    int version = GpuStack.loadNccl();
    boolean sharesGpu =
        version >= FIRST_VERSION_SHARING_GPUS
            && "1".equals(System.getenv("NCCL_MULTI_RANK_GPU_ENABLE"));
    return Map.of(
        GpuRoster.GPU,
        CudaDevices.uuids().get(device),
        GpuRoster.VERSION,
        GpuStack.ncclVersion(),
        GpuRoster.CUDF,
        Versions.CUDF,
        GpuRoster.HOST_ID,
        System.getenv().getOrDefault("NCCL_HOSTID", ""),
        GpuRoster.SHARES_GPU,
        Boolean.toString(sharesGpu),
        GpuRoster.VISIBLE,
        String.join(",", CudaDevices.uuids()),
        GpuRoster.P2P_OFF,
        Boolean.toString("1".equals(System.getenv("NCCL_P2P_DISABLE"))));
  }

  @Override
  public String connectionAdvice() {
    return Advice.forNetwork();
  }

  @Override
  public Memory allocate(long bytes) {
    return allocator.apply(bytes);
  }

  @Override
  public boolean reaches(Memory memory) {
    return memory instanceof DeviceMemory onGpu && onGpu.device() == device;
  }

  /** Has rank 0 make the id. */
  @Override
  public Connector prepare(int rank, int size, Secret secret, Exchange exchange) {
    ByteBuffer offer = exchange.exchange(rank == 0 ? GpuStack.newUniqueId() : new byte[0]).get(0);
    byte[] id = new byte[offer.remaining()];
    offer.get(id);
    return connector(rank, size, id);
  }

  /** Connects with an id that all ranks already have. */
  public Connector connector(int rank, int size, byte[] uniqueId) {
    return abortCheck -> NcclTransport.connect(device, rank, size, uniqueId, abortCheck);
  }
}
