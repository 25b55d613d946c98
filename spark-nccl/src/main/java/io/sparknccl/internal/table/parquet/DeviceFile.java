package io.sparknccl.internal.table.parquet;

import ai.rapids.cudf.Cuda;
import ai.rapids.cudf.DataSource;
import ai.rapids.cudf.DeviceMemoryBuffer;
import ai.rapids.cudf.HostMemoryBuffer;
import io.sparknccl.internal.cuda.CudfMemory;
import io.sparknccl.internal.cuda.PinnedCopier;
import io.sparknccl.internal.table.Part;
import io.sparknccl.internal.table.Tables;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/**
 * An excerpt whose data is in device memory, for cuDF to decode. The bytes get there through small
 * pinned buffers, on all file threads at once, so the host never holds the whole of it.
 */
final class DeviceFile extends DataSource {
  /** One thread's work. It opens the file anew, which costs an object store a request. */
  private static final long MAX_PIECE_BYTES = 8L << 20;

  private static final long MIN_PIECE_BYTES = 2L << 20;

  /** Enough to keep the file threads busy when a small pool admits one excerpt at a time. */
  private static final int PIECES = 16;

  private final int device = Cuda.getDevice();
  private final DeviceMemoryBuffer memory;
  private final long dataEnd;
  private final byte[] tail;
  private long unreadData;
  private boolean freed;

  private DeviceFile(long dataEnd, byte[] tail) {
    this.memory = CudfMemory.allocate(dataEnd);
    this.dataEnd = dataEnd;
    this.tail = tail;
    this.unreadData = dataEnd - Excerpt.MAGIC.length;
  }

  static DeviceFile upload(Excerpt excerpt, Configuration hadoop, Part.Output output)
      throws IOException {
    DeviceFile file = new DeviceFile(excerpt.dataEnd(), excerpt.tail());
    try {
      // The file threads write on streams of their own.
      Cuda.DEFAULT_STREAM.sync();
      List<CompletableFuture<?>> pieces = new ArrayList<>();
      long step =
          Math.min(MAX_PIECE_BYTES, Math.max(MIN_PIECE_BYTES, excerpt.dataEnd() / PIECES + 1));
      for (long at = Excerpt.MAGIC.length; at < excerpt.dataEnd(); at += step) {
        long from = at;
        long to = Math.min(excerpt.dataEnd(), at + step);
        pieces.add(
            CompletableFuture.runAsync(
                () -> {
                  output.checkRunning();
                  file.copy(hadoop, excerpt.ranges(), from, to);
                },
                output.fileThreads()));
      }
      CompletableFuture.allOf(pieces.toArray(CompletableFuture<?>[]::new)).join();
      output.count(excerpt.dataEnd());
      return file;
    } catch (RuntimeException | Error e) {
      file.close();
      throw e;
    }
  }

  @Override
  public long size() {
    return dataEnd + tail.length;
  }

  @Override
  public HostMemoryBuffer hostRead(long offset, long amount) {
    HostMemoryBuffer buffer = HostMemoryBuffer.allocate(Math.min(amount, size() - offset), false);
    try {
      hostRead(offset, buffer);
      return buffer;
    } catch (RuntimeException e) {
      buffer.close();
      throw e;
    }
  }

  /**
   * cuDF reads the file's two ends here. It may ask for more than those, even for all of a small
   * file, and ignores the rest.
   */
  @Override
  public long hostRead(long offset, HostMemoryBuffer target) {
    long length = Math.min(target.getLength(), size() - offset);
    long end = offset + length;
    if (offset < Excerpt.MAGIC.length) {
      target.setBytes(0, Excerpt.MAGIC, offset, Math.min(end, Excerpt.MAGIC.length) - offset);
    }
    if (end > dataEnd) {
      long from = Math.max(offset, dataEnd);
      target.setBytes(from - offset, tail, from - dataEnd, end - from);
    } else if (offset >= Excerpt.MAGIC.length) {
      checkHeld();
      target.setBytes(
          0,
          Tables.download(memory.getAddress() + offset, new byte[Math.toIntExact(length)]),
          0,
          length);
    }
    return length;
  }

  @Override
  public boolean supportsDeviceRead() {
    return true;
  }

  /** cuDF takes a copy of the data, once. Ours is freed then, before decoding needs the room. */
  @Override
  public long deviceRead(long offset, DeviceMemoryBuffer target, Cuda.Stream stream) {
    long length = Math.min(target.getLength(), dataEnd - offset);
    checkHeld();
    target.copyFromDeviceBufferAsync(0, memory, offset, length, stream);
    unreadData -= length;
    if (unreadData == 0) {
      stream.sync();
      free();
    }
    return length;
  }

  @Override
  public void close() {
    free();
  }

  private void checkHeld() {
    if (freed) {
      throw new IllegalStateException("cuDF read a file's data twice");
    }
  }

  private void free() {
    if (!freed) {
      freed = true;
      memory.close();
    }
  }

  /** Uploads the excerpt's bytes between two of its positions. */
  private void copy(Configuration hadoop, List<Excerpt.Range> ranges, long from, long to) {
    List<List<Excerpt.Range>> runs =
        Runs.of(
            ranges.stream().filter(r -> r.target() < to && r.target() + r.length() > from).toList(),
            Excerpt.Range::file);
    for (List<Excerpt.Range> own : runs) {
      Path file = own.get(0).file();
      Excerpt.Range last = own.get(own.size() - 1);
      long start = Math.max(from, own.get(0).target());
      long end = Math.min(to, last.target() + last.length());
      try (RangeReader in = RangeReader.open(file.getFileSystem(hadoop), file)) {
        PinnedCopier.use(
            device,
            copier ->
                copier.fillAndUpload(
                    end - start,
                    memory.getAddress() + start,
                    (offset, pinned) -> fill(pinned, start + offset, in, own)));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  private static void fill(
      ByteBuffer pinned, long start, RangeReader in, List<Excerpt.Range> ranges) {
    long end = start + pinned.remaining();
    try {
      for (Excerpt.Range range : ranges) {
        long from = Math.max(start, range.target());
        long to = Math.min(end, range.target() + range.length());
        if (from < to) {
          in.read(
              range.source() + from - range.target(),
              pinned.slice((int) (from - start), (int) (to - from)));
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
