package io.sparknccl.internal.cuda;

import ai.rapids.cudf.Cuda;
import ai.rapids.cudf.DeviceMemoryBuffer;
import ai.rapids.cudf.Rmm;
import ai.rapids.cudf.RmmCudaAsyncMemoryResource;
import ai.rapids.cudf.RmmCudaMemoryResource;
import ai.rapids.cudf.RmmDeviceMemoryResource;
import ai.rapids.cudf.RmmEventHandler;
import ai.rapids.cudf.RmmLimitingResourceAdaptor;
import ai.rapids.cudf.RmmTrackingResourceAdaptor;
import io.sparknccl.internal.rendezvous.Daemons;
import io.sparknccl.internal.settings.PoolOptions;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.bytedeco.cuda.cudart.CUmemPoolHandle_st;
import org.bytedeco.cuda.global.cudart;
import org.bytedeco.javacpp.LongPointer;
import org.jspecify.annotations.Nullable;

/**
 * This process's pool of device memory, which cuDF allocates from through RMM. It grows as needed,
 * and gives what is unused back to the GPU once no rank has run for a while. Where another plugin
 * has set RMM up, as the RAPIDS Accelerator does, this class only measures that plugin's pool.
 */
public final class DevicePool {
  private static final System.Logger LOG = System.getLogger(DevicePool.class.getName());

  /** What NCCL, cuBLAS and kernels may still take, outside RMM. */
  private static final long LIBRARY_BYTES = 512L << 20;

  private static final Duration IDLE = Duration.ofSeconds(5);
  private static final List<BooleanSupplier> EVICTORS = new CopyOnWriteArrayList<>();
  private static final ScheduledThreadPoolExecutor TRIMMER =
      new ScheduledThreadPoolExecutor(0, body -> Daemons.create("spark-nccl-pool", body));

  private static volatile @Nullable Installed installed;
  private static volatile @Nullable Shortage lastShortage;
  private static @Nullable ScheduledFuture<?> trimming;
  private static boolean inUse;

  static {
    TRIMMER.setRemoveOnCancelPolicy(true);
    TRIMMER.setKeepAliveTime(100, TimeUnit.MILLISECONDS);
  }

  /** An allocation that failed. */
  record Shortage(long needed, long free) {}

  /**
   * @param pool CUDA's handle, or null where every allocation goes to the driver
   */
  private record Installed(
      PoolOptions options,
      RmmTrackingResourceAdaptor<?> tracker,
      @Nullable CUmemPoolHandle_st pool,
      int device) {}

  private DevicePool() {}

  /** Sets RMM up for the calling thread's GPU. */
  static synchronized void install(PoolOptions options) {
    int device = Cuda.getDevice();
    boolean pooled = options.pooled() && CudaDevices.supportsPools(device);
    RmmDeviceMemoryResource resource =
        pooled ? new RmmCudaAsyncMemoryResource(256, Long.MAX_VALUE) : new RmmCudaMemoryResource();
    if (options.limit() > 0) {
      resource = new RmmLimitingResourceAdaptor<>(resource, options.limit(), 256);
    }
    RmmTrackingResourceAdaptor<?> tracker = new RmmTrackingResourceAdaptor<>(resource, 256);
    Rmm.setCurrentDeviceResource(tracker, null, false);
    installed = new Installed(options, tracker, pooled ? poolHandle() : null, device);
    Rmm.setEventHandler(new Pressure());
  }

  /**
   * Marks the start of a rank's work, and applies its options. They can change only while none of
   * the memory is in use.
   */
  public static synchronized void enter(PoolOptions options) {
    Optional.ofNullable(trimming).ifPresent(pending -> pending.cancel(false));
    inUse = true;
    lastShortage = null;
    Installed own = own();
    if (own == null || own.options().equals(options)) {
      return;
    }
    while (evict()) {
      // What can be loaded again must not hold the old pool.
    }
    if (Rmm.getTotalBytesAllocated() > 0) {
      LOG.log(
          System.Logger.Level.WARNING,
          "The spark.nccl.gpu.* settings stay as they were, because cuDF objects are still open.");
      return;
    }
    CudaDevices.synchronizeDevice();
    Rmm.shutdown();
    install(options);
  }

  /** Marks the end of a rank's work. One that failed may have taken all that there is. */
  public static synchronized void leave(boolean failed) {
    Optional.ofNullable(trimming).ifPresent(pending -> pending.cancel(false));
    inUse = false;
    trimming =
        TRIMMER.schedule(
            DevicePool::settleAndTrim, failed ? 0 : IDLE.toMillis(), TimeUnit.MILLISECONDS);
  }

  /** CUDA counts freed memory as used until the host has waited for the stream that freed it. */
  private static void settleAndTrim() {
    Installed own = own();
    if (own != null && own.pool() != null) {
      CudaDevices.use(own.device());
      // Outside the lock, since a stuck kernel makes this wait for good.
      CudaDevices.synchronizeDevice();
      trim();
    }
  }

  /** Gives the unused memory back to the GPU, unless a rank may be inside a collective. */
  public static synchronized void trim() {
    if (!inUse) {
      trimNow();
    }
  }

  /** As {@link #trim}, for the rank itself to call between its collectives. */
  public static synchronized void trimNow() {
    Installed own = own();
    if (own != null && own.pool() != null) {
      CudaDevices.use(own.device());
      CudaDevices.check("shrink the memory pool", cudart.cuMemPoolTrimTo(own.pool(), 0));
    }
  }

  /**
   * Adds something that frees device memory when an allocation would fail. It runs on the
   * allocating thread, must allocate no device memory, and returns whether it freed any.
   *
   * @return what removes it
   */
  public static Runnable addEvictor(BooleanSupplier evictor) {
    EVICTORS.add(evictor);
    return () -> EVICTORS.remove(evictor);
  }

  /** About how many more bytes the calling thread's GPU can give, without evicting anything. */
  public static long available() {
    long used = Rmm.getTotalBytesAllocated();
    if (foreignSize() > 0) {
      return foreignSize() - used;
    }
    Installed own = own();
    long unused = own == null || own.pool() == null ? 0 : Math.max(0, reserved(own.pool()) - used);
    long free = Math.max(0, CudaDevices.memory().free() - LIBRARY_BYTES) + unused;
    return limit() > 0 ? Math.min(free, limit() - used) : free;
  }

  /** About how many bytes this process could hold at once. */
  public static long capacity() {
    return available() + Rmm.getTotalBytesAllocated();
  }

  /** Whether evictors are ever run. Another plugin's pool does not know of them. */
  public static boolean canEvict() {
    return own() != null;
  }

  /** The size of another plugin's pool, whose free part CUDA counts as used; otherwise 0. */
  static long foreignSize() {
    return own() == null ? Math.max(0, Rmm.getPoolSize()) : 0;
  }

  /** The limit that the settings gave, or 0. */
  static long limit() {
    Installed own = own();
    return own == null ? 0 : own.options().limit();
  }

  static Optional<Shortage> lastShortage() {
    return Optional.ofNullable(lastShortage);
  }

  /** A user's code may have shut RMM down and started it again. */
  private static @Nullable Installed own() {
    Installed known = installed;
    return known != null && Rmm.isInitialized() && known.tracker().equals(Rmm.getTracker())
        ? known
        : null;
  }

  private static boolean evict() {
    return EVICTORS.stream().anyMatch(BooleanSupplier::getAsBoolean);
  }

  /** RMM does not say which pool it made, but CUDA knows where an allocation came from. */
  private static CUmemPoolHandle_st poolHandle() {
    try (DeviceMemoryBuffer sample = DeviceMemoryBuffer.allocate(1);
        LongPointer handle = new LongPointer(1)) {
      Cuda.DEFAULT_STREAM.sync();
      CudaDevices.check(
          "find the memory pool",
          cudart.cuPointerGetAttribute(
              handle, cudart.CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, sample.getAddress()));
      return new CUmemPoolHandle_st(new Address(handle.get()));
    }
  }

  private static long reserved(CUmemPoolHandle_st pool) {
    try (LongPointer bytes = new LongPointer(1)) {
      CudaDevices.check(
          "measure the memory pool",
          cudart.cuMemPoolGetAttribute(pool, cudart.CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, bytes));
      return bytes.get();
    }
  }

  private static final class Pressure implements RmmEventHandler {
    @Override
    public boolean onAllocFailure(long bytes, int retries) {
      if (bytes <= capacity() && evict()) {
        Cuda.DEFAULT_STREAM.sync();
        return true;
      }
      lastShortage = new Shortage(bytes, available());
      return false;
    }

    @Override
    public long[] getAllocThresholds() {
      return never();
    }

    @Override
    public long[] getDeallocThresholds() {
      return never();
    }

    @Override
    public void onAllocThreshold(long total) {}

    @Override
    public void onDeallocThreshold(long total) {}

    /** cuDF reads past the end of an empty list. */
    private static long[] never() {
      return new long[] {Long.MAX_VALUE};
    }
  }
}
