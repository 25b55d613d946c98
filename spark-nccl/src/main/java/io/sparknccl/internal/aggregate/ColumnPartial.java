package io.sparknccl.internal.aggregate;

import io.sparknccl.internal.rows.UnsafeArrays;
import io.sparknccl.internal.rows.VectorFields;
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
  static final InternalRow ZERO = new GenericInternalRow(new Object[] {0.0});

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
        InternalRow vector = row.getStruct(column, VectorFields.COUNT);
        if (vector.getByte(VectorFields.KIND) == VectorFields.DENSE) {
          addArray(vector.getArray(VectorFields.VALUES));
        } else if (admit(vector.getInt(VectorFields.SIZE))) {
          addSparse(
              vector.getArray(VectorFields.INDICES).toIntArray(),
              vector.getArray(VectorFields.VALUES));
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
