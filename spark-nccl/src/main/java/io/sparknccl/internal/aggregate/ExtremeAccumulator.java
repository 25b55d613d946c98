package io.sparknccl.internal.aggregate;

import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import java.math.BigInteger;
import java.util.Arrays;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.BooleanType;
import org.apache.spark.sql.types.ByteType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DateType;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.sql.types.IntegerType;
import org.apache.spark.sql.types.ShortType;

/**
 * Minima and maxima. Values become longs in Spark's order, where NaN is the largest; NCCL's own
 * floating-point minimum and maximum would ignore it.
 */
final class ExtremeAccumulator extends Accumulator {
  private final ReduceOp op;
  private final DataType type;
  private final ValueReaders.AsLong reader;
  private final long[] keys;

  ExtremeAccumulator(ReduceOp op, DataType type, int length) {
    this.op = op;
    this.type = type;
    if (type instanceof FloatType || type instanceof DoubleType) {
      ValueReaders.AsDouble real = ValueReaders.asDouble(type);
      this.reader = (values, i) -> flipNegative(Double.doubleToLongBits(real.read(values, i)));
    } else {
      this.reader = ValueReaders.asLong(type);
    }
    this.keys = new long[length];
    Arrays.fill(keys, op == ReduceOp.MIN ? Long.MAX_VALUE : Long.MIN_VALUE);
  }

  @Override
  void add(int position, SpecializedGetters values, int index) {
    combine(position, reader.read(values, index));
  }

  @Override
  Object state() {
    return keys;
  }

  @Override
  void merge(Object state, int from, int to) {
    long[] other = (long[]) state;
    for (int i = from; i < to; i++) {
      combine(i, other[i]);
    }
  }

  @Override
  void write(int position, long[] words, int at) {
    words[at] = keys[position];
  }

  @Override
  void merge(int position, ArrayData words, int at) {
    combine(position, words.getLong(at));
  }

  @Override
  Runnable share(Communicator communicator, int root) {
    reduceInPlace(communicator, communicator.wrap(keys), op, root);
    return () -> {};
  }

  @Override
  Object result(int position, long count) {
    long key = keys[position];
    if (type instanceof DoubleType) {
      return Double.longBitsToDouble(flipNegative(key));
    } else if (type instanceof FloatType) {
      return (float) Double.longBitsToDouble(flipNegative(key));
    } else if (type instanceof BooleanType) {
      return key != 0;
    } else if (type instanceof ByteType) {
      return (byte) key;
    } else if (type instanceof ShortType) {
      return (short) key;
    } else if (type instanceof IntegerType || type instanceof DateType) {
      return (int) key;
    } else if (type instanceof DecimalType decimal) {
      return ValueReaders.decimal(BigInteger.valueOf(key), decimal);
    }
    return key;
  }

  private void combine(int position, long key) {
    keys[position] =
        op == ReduceOp.MIN ? Math.min(keys[position], key) : Math.max(keys[position], key);
  }

  /** Makes the bits of doubles sort as the doubles do. It is its own inverse. */
  private static long flipNegative(long bits) {
    return bits ^ ((bits >> 63) & Long.MAX_VALUE);
  }
}
