package io.sparknccl.internal.rows;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;

/** Arrays of doubles as the blocks of a result. */
public final class DoubleBlocks {
  /** The longest array that fits in a block. */
  public static final int MAX_LENGTH = 250_000_000;

  private DoubleBlocks() {}

  public static byte[] encode(double[] values) {
    ByteBuffer block = ByteBuffer.allocate(values.length * Double.BYTES);
    block.order(ByteOrder.LITTLE_ENDIAN).asDoubleBuffer().put(values);
    return block.array();
  }

  /**
   * Returns an array in blocks of just under 4 MiB, which Spark can spill one at a time. There is
   * at least one.
   */
  public static Iterator<byte[]> cut(double[] values) {
    int step = (1 << 19) - 8;
    return IntStream.iterate(0, from -> from == 0 || from < values.length, from -> from + step)
        .mapToObj(
            from -> encode(Arrays.copyOfRange(values, from, Math.min(values.length, from + step))))
        .iterator();
  }

  /** Undoes {@link #cut}. */
  public static double[] join(List<byte[]> blocks) {
    double[] values =
        new double[(int) (blocks.stream().mapToLong(block -> block.length).sum() / Double.BYTES)];
    DoubleBuffer target = DoubleBuffer.wrap(values);
    blocks.forEach(
        block ->
            target.put(ByteBuffer.wrap(block).order(ByteOrder.LITTLE_ENDIAN).asDoubleBuffer()));
    return values;
  }

  public static double[] decode(byte[] block) {
    return join(List.of(block));
  }
}
