package io.sparknccl.internal.aggregate;

import io.sparknccl.internal.rows.UnsafeArrays;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.ArrayType;
import org.jspecify.annotations.Nullable;

/** One column's aggregate over one partition. */
final class ColumnPartial {
  private static final InternalRow ZERO = new GenericInternalRow(new Object[] {0.0});

  // The fields of an ML vector's storage.
  private static final int VECTOR_FIELDS = 4;
  private static final int KIND = 0;
  private static final int SIZE = 1;
  private static final int INDICES = 2;
  private static final int VALUES = 3;
  static final byte DENSE = 1;

  private final ColumnRule rule;
  private final boolean mayHaveNullElements;
  private Accumulator accumulator;
  private long rows;
  private int length;
  private int otherLength;
  private long @Nullable [] nulls;

  /** The positions that no sparse vector has left out yet; null before the first. */
  private int @Nullable [] neverZero;

  ColumnPartial(ColumnRule rule) {
    this.rule = rule;
    this.mayHaveNullElements = rule.type() instanceof ArrayType array && array.containsNull();
    this.accumulator = rule.newAccumulator(0);
  }

  void add(InternalRow row, int column) {
    if (row.isNullAt(column)) {
      return;
    }
    switch (rule.form()) {
      case SCALAR -> {
        admit(1);
        accumulator.add(0, row, column);
      }
      case ARRAY -> addArray(row.getArray(column));
      case VECTOR -> {
        InternalRow vector = row.getStruct(column, VECTOR_FIELDS);
        if (vector.getByte(KIND) == DENSE) {
          addArray(vector.getArray(VALUES));
        } else if (admit(vector.getInt(SIZE))) {
          addSparse(vector.getArray(INDICES).toIntArray(), vector.getArray(VALUES));
        }
      }
    }
  }

  Shape shape() {
    return new Shape(rows, length, otherLength, nulls != null);
  }

  /** Adds the state, if there were rows, and then the nulls at each position, if there were any. */
  void addPiecesTo(List<Object> pieces) {
    if (rows > 0) {
      pieces.add(accumulator.state());
    }
    if (nulls != null) {
      pieces.add(nulls);
    }
  }

  /**
   * Counts a row, and returns whether it has the right length. The driver reports one that has not.
   */
  private boolean admit(int rowLength) {
    if (rows++ == 0) {
      length = rowLength;
      otherLength = rowLength;
      accumulator = rule.newAccumulator(rowLength);
    } else if (rowLength != length) {
      otherLength = rowLength;
    }
    return rowLength == length;
  }

  private void addArray(ArrayData values) {
    if (!admit(values.numElements())) {
      return;
    }
    if (!mayHaveNullElements || !UnsafeArrays.mayHaveNulls(values)) {
      accumulator.addAll(values);
      return;
    }
    for (int i = 0; i < length; i++) {
      if (values.isNullAt(i)) {
        nulls = nulls == null ? new long[length] : nulls;
        nulls[i]++;
      } else {
        accumulator.add(i, values, i);
      }
    }
  }

  private void addSparse(int[] indices, ArrayData values) {
    for (int i = 0; i < indices.length; i++) {
      accumulator.add(indices[i], values, i);
    }
    if (rule.ignoresZeros() || (neverZero != null && neverZero.length == 0)) {
      return;
    }
    // One zero at a position does what any number would, so a row costs its own size, not the
    // length.
    Arrays.sort(indices);
    int[] candidates = neverZero == null ? IntStream.range(0, length).toArray() : neverZero;
    int kept = 0;
    for (int position : candidates) {
      if (Arrays.binarySearch(indices, position) >= 0) {
        candidates[kept++] = position;
      } else {
        accumulator.add(position, ZERO, 0);
      }
    }
    neverZero = Arrays.copyOf(candidates, kept);
  }
}
