package io.sparknccl.internal.aggregate;

import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.rows.Decimals;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.DecimalType;

/**
 * Minima and maxima of decimals past 64 bits, as a high and a low half. NCCL has no such type, so
 * ranks gather each other's states and merge them.
 */
final class WideExtremeAccumulator extends Accumulator {
  private final boolean minimum;
  private final DecimalType type;
  private final long[] halves;

  WideExtremeAccumulator(ReduceOp op, DecimalType type, int length) {
    this.minimum = op == ReduceOp.MIN;
    this.type = type;
    this.halves = new long[Math.multiplyExact(2, length)];
    // No decimal of 38 digits has such a high half.
    Arrays.fill(halves, minimum ? Long.MAX_VALUE : Long.MIN_VALUE);
  }

  @Override
  void add(int position, SpecializedGetters values, int index) {
    BigInteger value = Decimals.unscaled(type, values, index);
    combine(2 * position, value.shiftRight(64).longValue(), value.longValue());
  }

  @Override
  Object state() {
    return halves;
  }

  @Override
  void merge(Object state, int from, int to) {
    long[] other = (long[]) state;
    for (int at = 2 * from; at < 2 * to; at += 2) {
      combine(at, other[at], other[at + 1]);
    }
  }

  @Override
  void write(int position, long[] words, int at) {
    System.arraycopy(halves, 2 * position, words, at, 2);
  }

  @Override
  void merge(int position, ArrayData words, int at) {
    combine(2 * position, words.getLong(at), words.getLong(at + 1));
  }

  @Override
  Runnable share(Communicator communicator, int root) {
    long[] all = communicator.allGather(halves);
    return () -> {
      for (int at = 0; at < all.length; at += 2) {
        combine(at % halves.length, all[at], all[at + 1]);
      }
    };
  }

  @Override
  Object result(int position, long count) {
    ByteBuffer bytes =
        ByteBuffer.allocate(16).putLong(halves[2 * position]).putLong(halves[2 * position + 1]);
    return ValueReaders.decimal(new BigInteger(bytes.array()), type);
  }

  private void combine(int at, long high, long low) {
    int order =
        high != halves[at]
            ? Long.compare(high, halves[at])
            : Long.compareUnsigned(low, halves[at + 1]);
    if (minimum ? order < 0 : order > 0) {
      halves[at] = high;
      halves[at + 1] = low;
    }
  }
}
