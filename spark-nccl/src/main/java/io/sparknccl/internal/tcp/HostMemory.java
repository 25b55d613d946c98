package io.sparknccl.internal.tcp;

import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.comm.HostArrays;
import io.sparknccl.internal.comm.Memory;
import java.io.IOException;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.channels.FileChannel.MapMode;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;

/** Off-heap memory of any size, in chunks, since one byte buffer holds at most 2 GiB. */
public final class HostMemory extends Memory {
  static final int CHUNK_SHIFT = 30;
  static final int CHUNK_BYTES = 1 << CHUNK_SHIFT;
  private static final Consumer<ByteBuffer> FREE = findCleaner();

  private final List<ByteBuffer> chunks = new ArrayList<>();

  HostMemory(long bytes) {
    try {
      for (long left = bytes; left > 0; left -= CHUNK_BYTES) {
        chunks.add(ByteBuffer.allocateDirect((int) Math.min(left, CHUNK_BYTES)));
      }
    } catch (OutOfMemoryError e) {
      chunks.forEach(FREE);
      // Spark ends an executor that lets this error through.
      throw new CollectiveException(
          "Cannot allocate %d bytes of host memory (%s). Raise -XX:MaxDirectMemorySize, which is the heap size by default."
              .formatted(bytes, e.getMessage()));
    }
  }

  /** Maps the whole of a file that another process may map too. */
  public HostMemory(Path file) throws IOException {
    try (FileChannel channel = FileChannel.open(file, READ, WRITE)) {
      long bytes = channel.size();
      for (long at = 0; at < bytes; at += CHUNK_BYTES) {
        chunks.add(channel.map(MapMode.READ_WRITE, at, Math.min(bytes - at, CHUNK_BYTES)));
      }
    } catch (IOException e) {
      chunks.forEach(FREE);
      throw e;
    }
  }

  /** Returns a view that starts at the byte offset. */
  HostView view(long offset) {
    ByteBuffer[] duplicates = new ByteBuffer[chunks.size()];
    Arrays.setAll(duplicates, i -> chunks.get(i).duplicate().order(ByteOrder.LITTLE_ENDIAN));
    return new HostView(duplicates, offset);
  }

  @Override
  public void copyFrom(long offset, Object array, int index, int count) {
    HostView view = view(offset);
    long width = HostArrays.width(array);
    for (int done = 0; done < count; ) {
      done += HostArrays.put(array, index + done, view.window(done * width, count * width));
    }
  }

  @Override
  public void copyTo(long offset, Object array, int index, int count) {
    HostView view = view(offset);
    long width = HostArrays.width(array);
    for (int done = 0; done < count; ) {
      done += HostArrays.get(view.window(done * width, count * width), array, index + done);
    }
  }

  @Override
  protected void free() {
    chunks.forEach(FREE);
  }

  /** Left to the collector, freed buffers would count against a container's limit for long. */
  private static Consumer<ByteBuffer> findCleaner() {
    try {
      Class<?> type = Class.forName("sun.misc.Unsafe");
      Field field = type.getDeclaredField("theUnsafe");
      field.setAccessible(true);
      Object unsafe = field.get(null);
      Method clean = type.getMethod("invokeCleaner", ByteBuffer.class);
      return buffer -> {
        try {
          clean.invoke(unsafe, buffer);
        } catch (ReflectiveOperationException ignored) {
          // The collector frees it instead.
        }
      };
    } catch (ReflectiveOperationException | RuntimeException e) {
      return buffer -> {};
    }
  }
}
