package io.sparknccl.internal.aggregate.gpu;

import static java.util.Objects.requireNonNull;

import ai.rapids.cudf.Table;
import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.aggregate.ColumnRule;
import io.sparknccl.internal.aggregate.Reduction;
import io.sparknccl.internal.aggregate.RowTotals;
import io.sparknccl.internal.aggregate.RowWindow;
import io.sparknccl.internal.cuda.CudaDevices;
import io.sparknccl.internal.rows.DoubleBlocks;
import io.sparknccl.internal.rows.Iterators;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.table.Chunks;
import io.sparknccl.internal.table.Closer;
import io.sparknccl.internal.table.ListColumn;
import io.sparknccl.internal.table.Tables;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;

/** Reduces a rank's cuDF tables on its GPU, and then all ranks' states with NCCL. */
public final class TableReduction implements AutoCloseable {
  private final Communicator comm;
  private final List<ColumnRule> rules;
  private final Consumer<int[]> claimHeap;
  private final @Nullable DeviceTotals[] totals;

  /**
   * @param claimHeap takes the length of each column's values, before any result is downloaded
   */
  public TableReduction(Communicator comm, Reduction reduction, Consumer<int[]> claimHeap) {
    this.claimHeap = claimHeap;
    this.comm = comm;
    this.rules = reduction.rules();
    this.totals = new DeviceTotals[rules.size()];
  }

  /** Reduces all rows to one, which rank 0 gets. It holds no table longer than its kernels run. */
  public Iterator<InternalRow> toOneRow(Chunks chunks) {
    chunks.forEach(
        table -> {
          for (int i = 0; i < totals.length; i++) {
            int length = DeviceTotals.lengthOf(rules.get(i), table.getColumn(i));
            if (length != ListColumn.NO_LENGTH) {
              totalsOf(i, 1, length).addAll(table.getColumn(i));
            }
          }
        });
    int[] own =
        Arrays.stream(totals)
            .mapToInt(t -> t == null ? ListColumn.NO_LENGTH : t.length())
            .toArray();
    allocate(chunks, 1, agree(own));
    return finish(new RowWindow(0, 1, 0));
  }

  /** Reduces row j of every partition to row j. Rank i gets the i-th equal part of the rows. */
  public Iterator<InternalRow> byPosition(Chunks chunks, int partitions) {
    try (Closer closer = new Closer()) {
      int[] own = new int[totals.length];
      Arrays.fill(own, ListColumn.NO_LENGTH);
      Map<Integer, List<Table>> tables =
          chunks.map(
              table -> {
                for (int i = 0; i < own.length; i++) {
                  int length = DeviceTotals.lengthOf(rules.get(i), table.getColumn(i));
                  synchronized (own) {
                    own[i] = ListColumn.commonLength(own[i], length);
                  }
                }
                return closer.add(Tables.share(table));
              });
      long rows = commonRowCount(tables, partitions);
      int[] lengths = agree(own);
      allocate(chunks, rows, lengths);
      try {
        tables.values().forEach(this::addByPosition);
      } finally {
        CudaDevices.synchronize();
      }
      return Iterators.flatMap(RowWindow.cut(rows, lengths, comm.size()), this::finish);
    }
  }

  @Override
  public void close() {
    Arrays.stream(totals).filter(Objects::nonNull).forEach(DeviceTotals::close);
  }

  private void addByPosition(List<Table> partition) {
    long first = 0;
    for (Table table : partition) {
      for (int i = 0; i < totals.length; i++) {
        if (table.getColumn(i).getNullCount() < table.getRowCount()) {
          requireNonNull(totals[i]).addFrom(first, table.getColumn(i));
        }
      }
      first += table.getRowCount();
    }
  }

  private long commonRowCount(Map<Integer, List<Table>> tables, int partitions) {
    long[] counts = new long[partitions];
    tables.forEach((p, own) -> counts[p] = own.stream().mapToLong(Table::getRowCount).sum());
    if (Arrays.stream(comm.allReduce(counts, ReduceOp.SUM)).distinct().count() > 1) {
      throw new SourceDeclined("the partitions differ in their numbers of rows");
    }
    return partitions == 0 ? 0 : counts[0];
  }

  /** Returns each column's length over all ranks, with 0 where it has no value. */
  private int[] agree(int[] own) {
    int[] lengths = own.clone();
    if (comm.size() > 1) {
      long[] all = comm.allGather(Arrays.stream(own).asLongStream().toArray());
      for (int i = 0; i < all.length; i++) {
        lengths[i % own.length] = ListColumn.commonLength(lengths[i % own.length], (int) all[i]);
      }
    }
    return Arrays.stream(lengths).map(length -> Math.max(0, length)).toArray();
  }

  /** Gives every column its totals, or has all ranks decline. */
  private void allocate(Chunks chunks, long rows, int[] lengths) {
    chunks.attempt(
        () -> IntStream.range(0, totals.length).forEach(i -> totalsOf(i, rows, lengths[i])));
    claimHeap.accept(lengths);
  }

  private synchronized DeviceTotals totalsOf(int column, long rows, int length) {
    DeviceTotals known = totals[column];
    if (known == null) {
      ColumnRule rule = rules.get(column);
      if ((long) length * rule.stateWidth() > DoubleBlocks.MAX_LENGTH) {
        throw new SourceDeclined("column `" + rule.name() + "` has values of length " + length);
      }
      known = new DeviceTotals(comm, rule, rows, length);
      totals[column] = known;
    }
    ListColumn.commonLength(known.length(), length);
    return known;
  }

  private Iterator<InternalRow> finish(RowWindow window) {
    List<Supplier<RowTotals>> downloads = new ArrayList<>();
    comm.group(
        () -> Arrays.stream(totals).forEach(t -> downloads.add(requireNonNull(t).share(window))));
    return comm.rank() == window.root()
        ? RowTotals.rows(downloads.stream().map(Supplier::get).toList())
        : Collections.emptyIterator();
  }
}
