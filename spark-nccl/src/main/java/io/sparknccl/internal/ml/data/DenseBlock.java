package io.sparknccl.internal.ml.data;

import java.util.Objects;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/**
 * Dense rows, anywhere in a byte array. That may be a batch of Spark's cache, so it is not written.
 */
public final class DenseBlock extends SampleBlock {

  private final int valueBytes;
  private final byte[] bytes;
  private final int[] starts;

  /**
   * @param starts where each row's doubles or floats begin in {@code bytes}
   */
  public DenseBlock(
      int features, int valueBytes, long firstId, RowNumbers numbers, byte[] bytes, int[] starts) {
    super(features, firstId, numbers);
    this.valueBytes = valueBytes;
    this.bytes = bytes;
    this.starts = starts;
  }

  @Override
  public Share share() {
    return new Share(features(), rows(), 0, 0, valueBytes);
  }

  /** Copies rows to the start of an array, one after another. */
  public void copyRows(int first, int count, double[] target) {
    Objects.checkFromIndexSize(0, count * features(), target.length);
    if (valueBytes == Double.BYTES) {
      copy(8L * first * features(), 8L * count * features(), target, Platform.DOUBLE_ARRAY_OFFSET);
      return;
    }
    for (int row = 0, at = 0; row < count; row++) {
      long source = Platform.BYTE_ARRAY_OFFSET + (long) starts[first + row];
      for (int j = 0; j < features(); j++) {
        target[at++] = Platform.getFloat(bytes, source + 4L * j);
      }
    }
  }

  /** Copies a range of bytes, counted as if the rows lay one after another, to native memory. */
  public void copyBytes(long from, int length, long address) {
    copy(from, length, null, address);
  }

  byte[] bytes() {
    return bytes;
  }

  int[] starts() {
    return starts;
  }

  private void copy(long from, long length, @Nullable Object base, long offset) {
    long width = (long) valueBytes * features();
    for (long done = 0; done < length; ) {
      long inside = (from + done) % width;
      long part = Math.min(width - inside, length - done);
      long source = Platform.BYTE_ARRAY_OFFSET + inside + starts[(int) ((from + done) / width)];
      Platform.copyMemory(bytes, source, base, offset + done, part);
      done += part;
    }
  }
}
