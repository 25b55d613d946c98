package io.sparknccl.internal.aggregate;

import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.rows.Decimals;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DecimalType;

/**
 * Sums of whole numbers, and sums and averages of decimals, without rounding or wrapping.
 *
 * <p>A total is a few <i>limbs</i>, each a long that stands for 32 bits. The spare bits take 2^31
 * additions before carries must move up, so NCCL's wrapping sum of limbs is exact, and overflow is
 * judged once, on the true total.
 */
final class ExactAccumulator extends Accumulator {
  private static final long LIMB_MASK = 0xffffffffL;
  private static final int ADDITIONS_BETWEEN_CARRIES = 1 << 30;

  /** Spark averages decimals in double precision when the result has at most these digits. */
  private static final int DOUBLE_DIGITS = 15;

  private final ReduceOp op;
  private final DataType type;
  private final DataType resultType;
  private final ValueReaders.AsLong reader;
  private final boolean wide;
  private final int width;
  private final long[] limbs;
  private int additions;

  ExactAccumulator(ReduceOp op, DataType type, DataType resultType, int length) {
    this.op = op;
    this.type = type;
    this.resultType = resultType;
    this.reader = ValueReaders.asLong(type);
    this.wide = ValueReaders.exceedsLong(type);
    this.width = width(type);
    this.limbs = new long[Math.multiplyExact(width, length)];
  }

  /** Room for a value's bits and for those of any row count. */
  static int width(DataType type) {
    return ValueReaders.exceedsLong(type) ? 5 : type.defaultSize() == Long.BYTES ? 3 : 2;
  }

  @Override
  void add(int position, SpecializedGetters values, int index) {
    int at = position * width;
    long rest;
    if (wide) {
      BigInteger value = Decimals.unscaled((DecimalType) type, values, index);
      limbs[at++] += value.longValue() & LIMB_MASK;
      limbs[at++] += value.longValue() >>> 32;
      rest = value.shiftRight(64).longValue();
    } else {
      rest = reader.read(values, index);
    }
    limbs[at] += rest & LIMB_MASK;
    limbs[at + 1] += rest >> 32;
    countAddition();
  }

  @Override
  Object state() {
    carry();
    return limbs;
  }

  @Override
  void merge(Object state, int from, int to) {
    long[] other = (long[]) state;
    for (int i = from * width; i < to * width; i++) {
      limbs[i] += other[i];
    }
  }

  @Override
  void write(int position, long[] words, int at) {
    carry(position * width);
    System.arraycopy(limbs, position * width, words, at, width);
  }

  @Override
  void merge(int position, ArrayData words, int at) {
    for (int limb = 0; limb < width; limb++) {
      limbs[position * width + limb] += words.getLong(at + limb);
    }
    countAddition();
  }

  @Override
  Runnable share(Communicator communicator, int root) {
    carry();
    reduceInPlace(communicator, communicator.wrap(limbs), ReduceOp.SUM, root);
    return () -> {};
  }

  @Override
  Object result(int position, long count) {
    BigInteger total = BigInteger.ZERO;
    for (int limb = width - 1; limb >= 0; limb--) {
      total = total.shiftLeft(32).add(BigInteger.valueOf(limbs[position * width + limb]));
    }
    if (!(resultType instanceof DecimalType result)) {
      if (total.bitLength() >= Long.SIZE) {
        throw overflow(total.toString());
      }
      return total.longValue();
    }
    BigDecimal value = new BigDecimal(total, ((DecimalType) type).scale());
    if (op == ReduceOp.AVG) {
      value = average(value, count, result);
    }
    if (value.precision() > result.precision()) {
      throw overflow(value.toPlainString());
    }
    return ValueReaders.decimal(value.unscaledValue(), result);
  }

  private static BigDecimal average(BigDecimal sum, long count, DecimalType result) {
    if (result.precision() > DOUBLE_DIGITS) {
      return sum.divide(BigDecimal.valueOf(count), result.scale(), RoundingMode.HALF_UP);
    }
    double mean = sum.unscaledValue().doubleValue() / count / Math.pow(10, sum.scale());
    return BigDecimal.valueOf(mean).setScale(result.scale(), RoundingMode.HALF_UP);
  }

  private void countAddition() {
    if (++additions == ADDITIONS_BETWEEN_CARRIES) {
      carry();
    }
  }

  private void carry() {
    additions = 0;
    for (int at = 0; at < limbs.length; at += width) {
      carry(at);
    }
  }

  private void carry(int first) {
    for (int limb = first; limb < first + width - 1; limb++) {
      limbs[limb + 1] += limbs[limb] >> 32;
      limbs[limb] &= LIMB_MASK;
    }
  }

  private ArithmeticException overflow(String value) {
    return new ArithmeticException(value + " overflows " + resultType.simpleString());
  }
}
