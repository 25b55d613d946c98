package io.sparknccl.internal.rows;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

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

  public static double[] decode(byte[] block) {
    double[] values = new double[block.length / Double.BYTES];
    ByteBuffer.wrap(block).order(ByteOrder.LITTLE_ENDIAN).asDoubleBuffer().get(values);
    return values;
  }
}
