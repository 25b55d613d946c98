package io.sparknccl.internal.aggregate;

import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.rows.UnsafeArrays;
import java.util.Arrays;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.unsafe.Platform;

/** Sums, averages and products, where Spark computes them in double precision. */
final class DoubleAccumulator extends Accumulator {
  private final ReduceOp op;
  private final ValueReaders.AsDouble reader;
  private final boolean sumsDoubles;
  private final double[] totals;

  DoubleAccumulator(ReduceOp op, DataType type, int length) {
    this.op = op;
    this.reader = ValueReaders.asDouble(type);
    this.sumsDoubles = op != ReduceOp.PROD && type instanceof DoubleType;
    this.totals = new double[length];
    if (op == ReduceOp.PROD) {
      Arrays.fill(totals, 1);
    }
  }

  @Override
  void add(int position, SpecializedGetters values, int index) {
    combine(position, reader.read(values, index));
  }

  @Override
  void addAll(ArrayData values) {
    // Gradients take this way, which the JIT can vectorise.
    if (sumsDoubles
        && values instanceof UnsafeArrayData array
        && array.getBaseObject() instanceof byte[] bytes) {
      long start = UnsafeArrays.valuesAt(array);
      for (int i = 0; i < totals.length; i++) {
        totals[i] += Platform.getDouble(bytes, start + 8L * i);
      }
    } else {
      super.addAll(values);
    }
  }

  @Override
  Object state() {
    return totals;
  }

  @Override
  void merge(Object state, int from, int to) {
    double[] other = (double[]) state;
    if (op == ReduceOp.PROD) {
      for (int i = from; i < to; i++) {
        totals[i] *= other[i];
      }
    } else {
      for (int i = from; i < to; i++) {
        totals[i] += other[i];
      }
    }
  }

  @Override
  void write(int position, long[] words, int at) {
    words[at] = Double.doubleToRawLongBits(totals[position]);
  }

  @Override
  void merge(int position, ArrayData words, int at) {
    combine(position, Double.longBitsToDouble(words.getLong(at)));
  }

  @Override
  Runnable share(Communicator communicator, int root) {
    reduceInPlace(
        communicator,
        communicator.wrap(totals),
        op == ReduceOp.PROD ? ReduceOp.PROD : ReduceOp.SUM,
        root);
    return () -> {};
  }

  @Override
  Object result(int position, long count) {
    return op == ReduceOp.AVG ? totals[position] / count : totals[position];
  }

  @Override
  ArrayData doubles(int first, int length, long count) {
    return op == ReduceOp.AVG
        ? super.doubles(first, length, count)
        : UnsafeArrayData.fromPrimitiveArray(
            totals, Platform.DOUBLE_ARRAY_OFFSET + Double.BYTES * first, length, Double.BYTES);
  }

  private void combine(int position, double value) {
    totals[position] = op == ReduceOp.PROD ? totals[position] * value : totals[position] + value;
  }
}
