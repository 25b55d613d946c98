package io.sparknccl.internal.aggregate;

import io.sparknccl.internal.rows.Heap;
import io.sparknccl.internal.rows.UnsafeArrays;
import io.sparknccl.internal.rows.VectorFields;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.ArrayType;
import org.jspecify.annotations.Nullable;

/** One column's aggregate over one partition. */
final class ColumnPartial {
  /** A slot takes about four times the memory of a position, and longer to reach. */
  private static final int POSITIONS_FOR_EACH_SLOT = 32;

  private final ColumnRule rule;
  private final boolean mayHaveNullElements;

  private long rows;
  private int length;
  private int otherLength;
  private long @Nullable [] nulls;

  /** Holds the aggregate until a dense row comes, or it has too many slots. */
  private @Nullable SparsePartial sparse;

  private @Nullable Accumulator dense;
  private @Nullable VectorAdder adder;

  ColumnPartial(ColumnRule rule) {
    this.rule = rule;
    this.mayHaveNullElements = rule.type() instanceof ArrayType array && array.containsNull();
  }

  void add(InternalRow row, int column) {
    if (row.isNullAt(column)) {
      return;
    }
    switch (rule.form()) {
      case SCALAR -> {
        admit(1);
        dense().add(0, row, column);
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

  /**
   * Adds the state or a sparse vector's positions and values, if there were rows, and then the
   * nulls at each position, if there were any.
   */
  void addPiecesTo(List<Object> pieces) {
    if (sparse != null) {
      pieces.add(sparse.positions());
      pieces.add(sparse.finish());
    } else if (rows > 0) {
      pieces.add(dense().state());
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
      rule.checkLength(rowLength);
    } else if (rowLength != length) {
      otherLength = rowLength;
    }
    return rowLength == length;
  }

  private void addArray(ArrayData values) {
    if (!admit(values.numElements())) {
      return;
    }
    Accumulator accumulator = dense();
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
    if (adder != null) {
      adder.add(indices, values);
      return;
    }
    sparse = sparse == null ? new SparsePartial(rule) : sparse;
    sparse.add(indices, values);
    if (sparse.size() > length / POSITIONS_FOR_EACH_SLOT) {
      dense();
    }
  }

  private Accumulator dense() {
    if (dense == null) {
      Heap.borrow(rule.totalBytes(length));
      dense = rule.newAccumulator(length);
      adder = new VectorAdder(rule, dense, length);
      if (sparse != null) {
        adder.add(sparse.positions(), sparse.finish());
        sparse = null;
      }
    }
    return dense;
  }
}
