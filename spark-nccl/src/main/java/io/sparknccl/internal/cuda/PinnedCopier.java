package io.sparknccl.internal.cuda;

import io.sparknccl.internal.comm.HostArrays;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import org.bytedeco.cuda.cudart.CUstream_st;
import org.bytedeco.cuda.global.cudart;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.Pointer;

/**
 * Copies between Java arrays and a GPU through two halves of pinned memory: one crosses the bus
 * while the CPU works on the other. Pinning is slow, so copiers are pooled for the process's life,
 * as many as ever ran at once.
 */
public final class PinnedCopier {
  private static final int HALF_BYTES = 2 << 20;
  private static final Queue<PinnedCopier> IDLE = new ConcurrentLinkedQueue<>();

  private final CUstream_st stream = cudart.cudaStreamPerThread();
  private final long address;
  private final ByteBuffer bytes;

  private PinnedCopier(Pointer memory) {
    this.address = memory.address();
    this.bytes = new BytePointer(memory).capacity(2L * HALF_BYTES).asByteBuffer();
  }

  public static void use(int device, Consumer<PinnedCopier> copy) {
    CudaDevices.runOn(
        device,
        () -> {
          Optional<PinnedCopier> pinned =
              Optional.ofNullable(IDLE.poll())
                  .or(() -> RunningLaunches.OF_PROCESS.unlessRunning(PinnedCopier::pin));
          if (pinned.isEmpty()) {
            // Ordinary memory is slower, and takes no wait for the running launch.
            try (BytePointer memory = new BytePointer(2L * HALF_BYTES)) {
              copy.accept(new PinnedCopier(memory));
            }
            return;
          }
          try {
            copy.accept(pinned.get());
          } catch (RuntimeException | Error e) {
            // A half may still be crossing the bus, to memory that the caller will free.
            cudart.cudaStreamSynchronize(pinned.get().stream);
            throw e;
          } finally {
            IDLE.add(pinned.get());
          }
        });
  }

  private static PinnedCopier pin() {
    Pointer pinned = new Pointer();
    CudaDevices.check(
        "pin host memory",
        cudart.cudaHostAlloc(pinned, 2L * HALF_BYTES, cudart.cudaHostAllocPortable));
    return new PinnedCopier(pinned);
  }

  /** Writes a part of an upload to pinned memory. */
  public interface Source {
    void write(long offset, int length, long pinned);
  }

  /** Fills a part of an upload. */
  public interface Filler {
    void fill(long offset, ByteBuffer pinned);
  }

  public void fillAndUpload(long total, long target, Filler filler) {
    upload(total, target, (at, length, pinned) -> filler.fill(at, half(at, total)));
  }

  public void upload(Object array, int index, int count, long target) {
    long width = HostArrays.width(array);
    long total = count * width;
    fillAndUpload(
        total, target, (at, pinned) -> HostArrays.put(array, index + (int) (at / width), pinned));
  }

  public void upload(long total, long target, Source source) {
    for (long at = 0; at < total; at += HALF_BYTES) {
      source.write(at, length(at, total), address + place(at));
      finish();
      start(target + at, address + place(at), length(at, total), cudart.cudaMemcpyHostToDevice);
    }
    finish();
  }

  public void download(long source, Object array, int index, int count) {
    long width = HostArrays.width(array);
    long total = count * width;
    for (long at = 0; at - HALF_BYTES < total; at += HALF_BYTES) {
      finish();
      if (at < total) {
        start(address + place(at), source + at, length(at, total), cudart.cudaMemcpyDeviceToHost);
      }
      if (at > 0) {
        long arrived = at - HALF_BYTES;
        HostArrays.get(half(arrived, total), array, index + (int) (arrived / width));
      }
    }
  }

  private ByteBuffer half(long at, long total) {
    return bytes.slice(place(at), length(at, total)).order(ByteOrder.LITTLE_ENDIAN);
  }

  private static int place(long at) {
    return (int) (at % (2L * HALF_BYTES));
  }

  private static int length(long at, long total) {
    return (int) Math.min(HALF_BYTES, total - at);
  }

  private void start(long target, long source, int length, int direction) {
    CudaDevices.check(
        "copy to or from the GPU",
        cudart.cudaMemcpyAsync(
            new Address(target), new Address(source), length, direction, stream));
  }

  private void finish() {
    CudaDevices.check("copy to or from the GPU", cudart.cudaStreamSynchronize(stream));
  }
}
