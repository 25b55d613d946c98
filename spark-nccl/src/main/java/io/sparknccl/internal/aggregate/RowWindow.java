package io.sparknccl.internal.aggregate;

import io.sparknccl.Communicator;
import io.sparknccl.internal.rows.Iterators;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.spark.sql.catalyst.InternalRow;

/**
 * Consecutive rows of a reduction by position, which ranks finish together.
 *
 * @param root the rank that gets them. Rank i gets the i-th equal part of all rows
 */
public record RowWindow(long first, int rows, int root) {
  /** Few enough that the states stay small beside any heap. */
  private static final long POSITIONS = 1 << 20;

  /** Cuts all rows into windows, given the length of each column's values. */
  public static Iterator<RowWindow> cut(long rows, int[] lengths, int ranks) {
    long step =
        Math.max(1, POSITIONS / Arrays.stream(lengths).mapToLong(n -> Math.max(1, n)).sum());
    return Iterators.flatMap(
        IntStream.range(0, ranks).iterator(),
        root -> {
          long end = rows * (root + 1) / ranks;
          return LongStream.iterate(
                  rows * root / ranks, first -> first < end, first -> first + step)
              .mapToObj(first -> new RowWindow(first, (int) Math.min(step, end - first), root))
              .iterator();
        });
  }

  /** Returns empty totals for this window's rows, one for each column. */
  List<RowTotals> newTotals(List<ColumnRule> rules, int[] lengths) {
    return IntStream.range(0, lengths.length)
        .mapToObj(i -> new RowTotals(rules.get(i), rows, lengths[i]))
        .toList();
  }

  /** Adds a partition's next rows. */
  void add(Iterator<InternalRow> partition, List<RowTotals> columns) {
    for (int row = 0; row < rows; row++) {
      InternalRow input = partition.next();
      for (int i = 0; i < columns.size(); i++) {
        columns.get(i).add(row, input, i);
      }
    }
  }

  /** Reduces the totals over all ranks, and returns the result on the root. */
  Iterator<InternalRow> finish(List<RowTotals> columns, Communicator comm) {
    List<Runnable> afterwards = new ArrayList<>();
    comm.group(() -> columns.forEach(column -> afterwards.add(column.share(comm, root))));
    if (comm.rank() != root) {
      return Collections.emptyIterator();
    }
    afterwards.forEach(Runnable::run);
    return RowTotals.rows(columns);
  }
}
