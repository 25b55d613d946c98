package io.sparknccl.internal.aggregate;

import io.sparknccl.Communicator;
import io.sparknccl.internal.rows.Iterators;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;

/**
 * Reduces row j of every partition on the CPU, and then over all ranks.
 *
 * @param lengths of each column's values
 */
@SuppressWarnings("ArrayRecordComponent") // Reductions are never compared.
public record RowReduction(List<ColumnRule> rules, long rows, int[] lengths, Communicator comm) {
  /**
   * Returns this rank's part of the result. The heap holds a block of every partition and the
   * totals of one window, or a block of one partition and all totals, whichever is less.
   *
   * @param partitions each opens one of this rank's
   * @param openBytes what all of those hold while they are open
   */
  public Iterator<InternalRow> run(
      List<Supplier<Iterator<InternalRow>>> partitions, long openBytes) {
    Iterator<RowWindow> windows = RowWindow.cut(rows, lengths, comm.size());
    if (openBytes < rows * rowBytes()) {
      List<Iterator<InternalRow>> open = partitions.stream().map(Supplier::get).toList();
      return Iterators.flatMap(
          windows,
          window -> {
            List<RowTotals> totals = window.newTotals(rules, lengths);
            open.forEach(partition -> add(window, partition, totals));
            return window.finish(totals, comm);
          });
    }
    Map<RowWindow, List<RowTotals>> all = new LinkedHashMap<>();
    windows.forEachRemaining(window -> all.put(window, window.newTotals(rules, lengths)));
    for (Supplier<Iterator<InternalRow>> opener : partitions) {
      Iterator<InternalRow> partition = opener.get();
      all.forEach((window, totals) -> add(window, partition, totals));
      // Spark closes a block's file when its end is reached.
      partition.forEachRemaining(row -> {});
    }
    return Iterators.flatMap(
        all.entrySet().iterator(), one -> one.getKey().finish(one.getValue(), comm));
  }

  private void add(RowWindow window, Iterator<InternalRow> partition, List<RowTotals> totals) {
    comm.checkHealth();
    window.add(partition, totals);
  }

  private long rowBytes() {
    return IntStream.range(0, lengths.length)
        .mapToLong(i -> Long.BYTES * (1 + lengths[i] * (rules.get(i).stateWidth() + 1L)))
        .sum();
  }
}
