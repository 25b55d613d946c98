package io.sparknccl.internal.aggregate;

import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.rows.VectorFields;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.jspecify.annotations.Nullable;

/**
 * One column's aggregates for consecutive rows of a result. Row r has the accumulator's positions
 * from r times the length. A GPU keeps the same three arrays, and downloads them into these.
 */
public final class RowTotals {
  private static final int HEADER_WORDS = 2;

  private final ColumnRule rule;
  private final int length;
  private final Accumulator accumulator;
  private final long[] values;
  private final long[] counts;

  public RowTotals(ColumnRule rule, int rows, int length) {
    int positions = Math.multiplyExact(rows, length);
    this.rule = rule;
    this.length = length;
    this.accumulator = rule.newAccumulator(positions);
    this.values = new long[rows];
    this.counts = new long[rule.countsPositions() ? positions : 0];
  }

  /** Returns the rows that some columns' totals make up. */
  public static Iterator<InternalRow> rows(List<RowTotals> columns) {
    return IntStream.range(0, columns.get(0).values.length)
        .<InternalRow>mapToObj(
            row -> new GenericInternalRow(columns.stream().map(c -> c.result(row)).toArray()))
        .iterator();
  }

  /** The accumulator's own array, of longs or doubles. */
  public Object state() {
    return accumulator.state();
  }

  /** How many values that are not null each row has had. */
  public long[] values() {
    return values;
  }

  /** How many stored elements each position has had, or nothing if the rule does not ask. */
  public long[] counts() {
    return counts;
  }

  /** Merges a state of the same size. */
  public void merge(Object state) {
    accumulator.merge(state, 0, values.length * length);
  }

  /** Adds a column of an input row, whose length is the right one, to a row of the result. */
  void add(int row, InternalRow input, int column) {
    if (input.isNullAt(column)) {
      return;
    }
    values[row]++;
    switch (rule.form()) {
      case SCALAR -> accumulator.add(row, input, column);
      case ARRAY -> addElements(row, input.getArray(column), i -> i);
      case VECTOR -> {
        InternalRow vector = input.getStruct(column, VectorFields.COUNT);
        IntUnaryOperator index =
            vector.getByte(VectorFields.KIND) == VectorFields.DENSE
                ? i -> i
                : vector.getArray(VectorFields.INDICES)::getInt;
        addElements(row, vector.getArray(VectorFields.VALUES), index);
      }
    }
  }

  int length() {
    return length;
  }

  /**
   * Returns all that one row holds: its length, its number of values, its states and its counts.
   */
  ArrayData export(int row) {
    int width = rule.stateWidth();
    int countsAt = HEADER_WORDS + length * width;
    long[] words = new long[countsAt + (rule.countsPositions() ? length : 0)];
    words[0] = length;
    words[1] = values[row];
    for (int i = 0; i < length; i++) {
      accumulator.write(row * length + i, words, HEADER_WORDS + i * width);
    }
    if (rule.countsPositions()) {
      System.arraycopy(counts, row * length, words, countsAt, length);
    }
    return UnsafeArrayData.fromPrimitiveArray(words);
  }

  static int lengthOf(ArrayData exported) {
    return (int) exported.getLong(0);
  }

  /** Merges an exported row, whose length is the right one, into a row. */
  void merge(int row, ArrayData exported) {
    int width = rule.stateWidth();
    values[row] += exported.getLong(1);
    for (int i = 0; i < length; i++) {
      accumulator.merge(row * length + i, exported, HEADER_WORDS + i * width);
    }
    for (int i = 0; rule.countsPositions() && i < length; i++) {
      counts[row * length + i] += exported.getLong(HEADER_WORDS + length * width + i);
    }
  }

  /** As {@link Accumulator#share}. */
  Runnable share(Communicator comm, int root) {
    Accumulator.reduceInPlace(comm, comm.wrap(values), ReduceOp.SUM, root);
    Accumulator.reduceInPlace(comm, comm.wrap(counts), ReduceOp.SUM, root);
    return accumulator.share(comm, root);
  }

  private void addElements(int row, ArrayData elements, IntUnaryOperator index) {
    for (int i = 0, count = elements.numElements(); i < count; i++) {
      if (!elements.isNullAt(i)) {
        int position = row * length + Objects.checkIndex(index.applyAsInt(i), length);
        accumulator.add(position, elements, i);
        if (counts.length > 0) {
          counts[position]++;
        }
      }
    }
  }

  /** Call it once for a row. */
  @Nullable Object result(int row) {
    if (values[row] == 0) {
      return null;
    }
    int first = row * length;
    if (rule.form() == ColumnRule.Form.VECTOR && rule.countsPositions()) {
      // One zero stands for all the sparse vectors that left a position out.
      for (int position = first; position < first + length; position++) {
        if (counts[position] < values[row]) {
          accumulator.add(position, VectorAdder.ZERO, 0);
        }
      }
    }
    return rule.result(accumulator, first, length, values[row], position -> counts[position]);
  }
}
