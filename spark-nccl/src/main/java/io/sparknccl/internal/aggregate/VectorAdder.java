package io.sparknccl.internal.aggregate;

import java.util.Arrays;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.jspecify.annotations.Nullable;

/**
 * Adds sparse vectors to an accumulator, each at the cost of its own size and not of the length.
 */
final class VectorAdder {
  static final InternalRow ZERO = new GenericInternalRow(new Object[] {0.0});

  private final ColumnRule rule;
  private final Accumulator accumulator;
  private final int length;

  /** The positions that no vector has left out yet; null before the first. */
  private int @Nullable [] neverZero;

  VectorAdder(ColumnRule rule, Accumulator accumulator, int length) {
    this.rule = rule;
    this.accumulator = accumulator;
    this.length = length;
  }

  void add(int[] indices, double[] values) {
    add(indices, UnsafeArrayData.fromPrimitiveArray(values));
  }

  void add(int[] indices, ArrayData values) {
    for (int i = 0; i < indices.length; i++) {
      accumulator.add(indices[i], values, i);
    }
    if (rule.ignoresZeros() || (neverZero != null && neverZero.length == 0)) {
      return;
    }
    // One zero at a position does what any number of them would.
    int[] stored = indices.clone();
    Arrays.sort(stored);
    IntStream.Builder kept = IntStream.builder();
    (neverZero == null ? IntStream.range(0, length) : Arrays.stream(neverZero))
        .forEach(
            position -> {
              if (Arrays.binarySearch(stored, position) >= 0) {
                kept.add(position);
              } else {
                accumulator.add(position, ZERO, 0);
              }
            });
    neverZero = kept.build().toArray();
  }
}
