package io.sparknccl.internal.ml;

import io.sparknccl.Communicator;
import io.sparknccl.internal.cuda.DevicePool;
import io.sparknccl.internal.ml.cpu.CpuSamples;
import io.sparknccl.internal.ml.data.Samples;
import io.sparknccl.internal.ml.data.Share;
import io.sparknccl.internal.ml.gpu.GpuSamples;
import io.sparknccl.internal.stage.executor.BackendProvider;
import io.sparknccl.internal.table.TableStore;

/** Where a rank keeps its training rows. */
interface SampleMemory {
  static SampleMemory of(BackendProvider backend) {
    return backend.needsGpu() ? new Gpu() : new Heap();
  }

  /** How messages name it. */
  String name();

  /** About how many more bytes a fit may take. */
  long available();

  Samples allocate(Share share, Communicator comm, int threads);

  /** How many of the rows' bytes leave the heap. */
  long uploadedBytes(Share share);

  record Gpu() implements SampleMemory {
    @Override
    public String name() {
      return "GPU memory";
    }

    @Override
    public long available() {
      return DevicePool.available() + TableStore.evictableBytes();
    }

    @Override
    public Samples allocate(Share share, Communicator comm, int threads) {
      return new GpuSamples(share, comm, threads);
    }

    @Override
    public long uploadedBytes(Share share) {
      return share.bytes();
    }
  }

  record Heap() implements SampleMemory {
    @Override
    public String name() {
      return "heap";
    }

    @Override
    public long available() {
      return CpuSamples.capacity();
    }

    @Override
    public Samples allocate(Share share, Communicator comm, int threads) {
      return new CpuSamples(share, threads, comm::checkHealth);
    }

    @Override
    public long uploadedBytes(Share share) {
      return 0;
    }
  }
}
