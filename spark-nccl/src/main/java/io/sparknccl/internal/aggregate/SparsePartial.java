package io.sparknccl.internal.aggregate;

import java.util.Arrays;
import org.apache.spark.sql.catalyst.util.ArrayData;

/** The aggregate of some sparse vectors, with a <i>slot</i> for each position that any stores. */
final class SparsePartial {
  private final ColumnRule rule;
  private int size;
  private long rows;
  private int[] positions = {};

  /** How many rows have stored each slot's position. */
  private long[] counts = {};

  private Accumulator accumulator;

  /** A hash table of positions that holds one more than their slots, and is at most half full. */
  private int[] table = {};

  SparsePartial(ColumnRule rule) {
    this.rule = rule;
    this.accumulator = rule.newAccumulator(0);
  }

  int size() {
    return size;
  }

  void add(int[] indices, ArrayData values) {
    rows++;
    for (int i = 0; i < indices.length; i++) {
      if (size == positions.length) {
        grow();
      }
      int at = find(indices[i]);
      if (table[at] == 0) {
        positions[size] = indices[i];
        table[at] = ++size;
      }
      accumulator.add(table[at] - 1, values, i);
      counts[table[at] - 1]++;
    }
  }

  /** The positions at which the aggregate may differ from zero, in no order. */
  int[] positions() {
    return Arrays.copyOf(positions, size);
  }

  /** Returns the aggregate at those positions, and for an average the sum. Call it once. */
  double[] finish() {
    double[] values = new double[size];
    for (int slot = 0; slot < size; slot++) {
      if (counts[slot] < rows && !rule.ignoresZeros()) {
        accumulator.add(slot, VectorAdder.ZERO, 0);
      }
      values[slot] = (Double) accumulator.result(slot, 1);
    }
    return values;
  }

  private int find(int position) {
    int at = (position * 0x9E3779B9) >>> Integer.numberOfLeadingZeros(table.length - 1);
    while (table[at] != 0 && positions[table[at] - 1] != position) {
      at = (at + 1) & (table.length - 1);
    }
    return at;
  }

  private void grow() {
    int capacity = Math.max(16, 2 * size);
    Accumulator larger = rule.newAccumulator(capacity);
    larger.merge(accumulator.state(), 0, size);
    accumulator = larger;
    positions = Arrays.copyOf(positions, capacity);
    counts = Arrays.copyOf(counts, capacity);
    table = new int[2 * capacity];
    for (int slot = 0; slot < size; slot++) {
      table[find(positions[slot])] = slot + 1;
    }
  }
}
