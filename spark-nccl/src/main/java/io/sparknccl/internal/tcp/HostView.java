package io.sparknccl.internal.tcp;

import io.sparknccl.internal.comm.Region;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One thread's way into a {@link HostMemory}. It allocates only on first use. */
final class HostView {
  private final ByteBuffer[] chunks;
  private final long base;
  private DoubleBuffer @Nullable [] doubles;
  private FloatBuffer @Nullable [] floats;

  HostView(ByteBuffer[] chunks, long base) {
    this.chunks = chunks;
    this.base = base;
  }

  static HostView of(Region region) {
    return ((HostMemory) region.memory()).view(region.offset());
  }

  /**
   * Returns a buffer whose remaining bytes start at {@code from} and stop at {@code to} or at the
   * end of their chunk. The next call reuses it.
   */
  ByteBuffer window(long from, long to) {
    ByteBuffer chunk = chunks[chunk(from)];
    int start = withinChunk(from);
    return chunk.limit((int) Math.min(chunk.capacity(), start + to - from)).position(start);
  }

  /** Returns the doubles from that byte to the end of its chunk. The next call reuses them. */
  DoubleBuffer doubles(long at) {
    if (doubles == null) {
      doubles = whole().map(ByteBuffer::asDoubleBuffer).toArray(DoubleBuffer[]::new);
    }
    return doubles[chunk(at)].position(withinChunk(at) / Double.BYTES);
  }

  /** As {@link #doubles}. */
  FloatBuffer floats(long at) {
    if (floats == null) {
      floats = whole().map(ByteBuffer::asFloatBuffer).toArray(FloatBuffer[]::new);
    }
    return floats[chunk(at)].position(withinChunk(at) / Float.BYTES);
  }

  /** Copies from another view. The two ranges are the same bytes or do not overlap. */
  void copy(long at, HostView source, long sourceAt, long bytes) {
    for (long done = 0; done < bytes; ) {
      ByteBuffer from = source.window(sourceAt + done, sourceAt + bytes);
      ByteBuffer to = window(at + done, at + bytes);
      int length = Math.min(from.remaining(), to.remaining());
      to.put(to.position(), from, from.position(), length);
      done += length;
    }
  }

  private Stream<ByteBuffer> whole() {
    return Arrays.stream(chunks).map(chunk -> chunk.duplicate().clear().order(chunk.order()));
  }

  private int chunk(long at) {
    return (int) ((base + at) >>> HostMemory.CHUNK_SHIFT);
  }

  private int withinChunk(long at) {
    return (int) ((base + at) & (HostMemory.CHUNK_BYTES - 1));
  }
}
