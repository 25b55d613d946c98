package io.sparknccl.internal.aggregate;

import io.sparknccl.Buffer;
import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import java.util.Arrays;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;

/** The running aggregate of one column, at each of its positions. A scalar has one position. */
abstract class Accumulator {
  /** Adds a value that is not null. */
  abstract void add(int position, SpecializedGetters values, int index);

  /** Adds one value at each position, none of them null. */
  void addAll(ArrayData values) {
    for (int i = 0, count = values.numElements(); i < count; i++) {
      add(i, values, i);
    }
  }

  /** Returns the primitive array that {@link #merge} takes. */
  abstract Object state();

  /** Merges some positions of another accumulator's state. Disjoint ranges may run at once. */
  abstract void merge(Object state, int from, int to);

  /** Writes one position's state as {@link ColumnRule#stateWidth} longs. */
  abstract void write(int position, long[] words, int at);

  /** Merges what {@link #write} wrote into a position. */
  abstract void merge(int position, ArrayData words, int at);

  /**
   * Merges all ranks' states into the root's, which alone makes the result. It is called inside a
   * group.
   *
   * @return what to run once the group has finished
   */
  abstract Runnable share(Communicator communicator, int root);

  static void reduceInPlace(Communicator communicator, Buffer values, ReduceOp op, int root) {
    communicator.reduce(values, values, op, root);
  }

  /**
   * Returns the aggregate of {@code count} values, at least one, as Spark holds it internally.
   *
   * @throws ArithmeticException if it does not fit its type
   */
  abstract Object result(int position, long count);

  /** Returns the results at some positions, where they are doubles of {@code count} values each. */
  ArrayData doubles(int first, int length, long count) {
    double[] values = new double[length];
    Arrays.setAll(values, position -> (Double) result(first + position, count));
    return UnsafeArrayData.fromPrimitiveArray(values);
  }
}
