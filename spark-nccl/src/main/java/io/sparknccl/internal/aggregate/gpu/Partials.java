package io.sparknccl.internal.aggregate.gpu;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.Cuda;
import ai.rapids.cudf.Table;
import io.sparknccl.internal.table.Closer;
import io.sparknccl.internal.table.Tables;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/**
 * A rank's partial results: tables of keys and then states, in each of which no key comes twice.
 * They are merged whenever they have grown enough, so their size follows the groups and not the
 * rows.
 */
final class Partials implements AutoCloseable {
  /** Well below what the strings of one column may take. */
  private static final long MOST_BYTES_AT_FIRST = 1L << 30;

  private static final int MOST_TABLES = 128;

  private final List<Integer> keys;
  private final Folding folding;
  // Guarded by this.
  private final List<Table> tables = new ArrayList<>();
  private long limit;

  /**
   * Of the tables, while they are being added. Asking cuDF for the size of strings waits for the
   * GPU.
   */
  private long bytes;

  /**
   * Starts with no tables.
   *
   * @param keys their positions in the input
   * @param room the bytes at which to merge for the first time
   */
  Partials(List<Integer> keys, Folding folding, long room) {
    this.keys = keys;
    this.folding = folding;
    this.limit = Math.min(MOST_BYTES_AT_FIRST, room);
  }

  /** Adds rows of the input, on any thread. */
  void add(Table input) {
    List<ColumnVector> columns = Tables.columns(input);
    Table partial =
        group(
            keys.stream().map(columns::get).toList(),
            input.getRowCount(),
            totals -> folding.fold(columns, totals));
    List<Table> due = keep(partial, partial.getDeviceMemorySize());
    if (!due.isEmpty()) {
      Table merged = merge(due);
      long size = merged.getDeviceMemorySize();
      synchronized (this) {
        limit = Math.max(limit, 2 * size);
        bytes += size;
        tables.add(merged);
      }
    }
  }

  /**
   * Takes over a table of keys and states in which keys may repeat, in place of all that it has.
   */
  void replace(Table states) {
    close();
    Table merged = regroup(states);
    synchronized (this) {
      tables.add(merged);
    }
  }

  /** As {@link #replace}, for a table in which none does. */
  synchronized void set(Table states) {
    close();
    tables.add(states);
  }

  synchronized boolean isEmpty() {
    return tables.isEmpty();
  }

  /** Lends all of them as one table, once the adding has ended. There must be some. */
  synchronized Table merged() {
    if (tables.size() > 1) {
      tables.add(merge(takeAll()));
    }
    return tables.get(0);
  }

  boolean isAdditive() {
    return keys.isEmpty() && folding.isAdditive();
  }

  @Override
  public synchronized void close() {
    takeAll().forEach(Table::close);
  }

  /** Returns the tables that the caller should merge, if it is time. */
  private synchronized List<Table> keep(Table partial, long size) {
    tables.add(partial);
    bytes += size;
    return tables.size() > 1 && (bytes > limit || tables.size() > MOST_TABLES)
        ? takeAll()
        : List.of();
  }

  private synchronized List<Table> takeAll() {
    List<Table> all = List.copyOf(tables);
    tables.clear();
    bytes = 0;
    return all;
  }

  /** Closes its input, as early as it can. */
  private Table merge(List<Table> several) {
    Table all;
    try {
      all = Tables.concatenate(several);
    } finally {
      several.forEach(Table::close);
    }
    return regroup(all);
  }

  private Table regroup(Table states) {
    try (states) {
      List<ColumnVector> columns = Tables.columns(states);
      return group(
          columns.subList(0, keys.size()),
          states.getRowCount(),
          totals -> folding.merge(columns.subList(keys.size(), columns.size()), totals));
    }
  }

  private static Table group(
      List<ColumnVector> keys, long rows, Function<Totals, List<ColumnVector>> states) {
    try (Closer closer = new Closer()) {
      Groups groups = Groups.of(keys, rows, closer);
      List<ColumnVector> columns = new ArrayList<>(groups.keys(keys, closer));
      columns.addAll(states.apply(new Totals(groups, closer)));
      // Another thread may merge it, on a stream of its own.
      Cuda.DEFAULT_STREAM.sync();
      return Tables.of(columns);
    }
  }
}
