package io.sparknccl.internal.aggregate.gpu;

import static java.util.Objects.requireNonNull;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.DeviceMemoryBuffer;
import ai.rapids.cudf.Table;
import io.sparknccl.internal.cuda.CudfMemory;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.table.Closer;
import io.sparknccl.internal.table.KernelFile;
import io.sparknccl.internal.table.Tables;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The group of each of a table's rows. Groups are numbered from 0, in no order. One thread uses it.
 */
final class Groups {
  private static final KernelFile KERNELS = new KernelFile(Groups.class, "groups.cu");

  /** The hash table has twice as many slots. */
  private static final int MOST_ROWS = 1 << 30;

  /** About how many addresses keep a GPU's atomic additions from waiting for each other. */
  private static final int SPREAD = 1 << 15;

  /** Fewer would not be worth a copy of their total. */
  private static final int ROWS_FOR_EACH_CELL = 64;

  private final int rows;
  private final int count;
  private final int copies;
  private final @Nullable DeviceMemoryBuffer ids;
  private final @Nullable DeviceMemoryBuffer firsts;

  private Groups(
      int rows, int count, @Nullable DeviceMemoryBuffer ids, @Nullable DeviceMemoryBuffer firsts) {
    this.rows = rows;
    this.count = count;
    this.copies =
        Integer.highestOneBit(
            Math.max(1, Math.min(SPREAD, rows / ROWS_FOR_EACH_CELL) / Math.max(1, count)));
    this.ids = ids;
    this.firsts = firsts;
  }

  /**
   * Groups rows as Spark does. Without keys there is one group, also of no rows.
   *
   * @param closer frees the result
   */
  static Groups of(List<ColumnVector> keys, long rows, Closer closer) {
    if (keys.isEmpty()) {
      return new Groups((int) rows, 1, null, null);
    }
    try (Closer scratch = new Closer()) {
      Groups found = claim(hashTable(keys, scratch), (int) rows, closer);
      KERNELS.launch("follow", rows, rows, found.ids);
      return found;
    }
  }

  /**
   * Groups rows so that group i has those with the key in row i of {@code unique}, which has all.
   */
  static Groups lookUp(
      List<ColumnVector> unique, List<ColumnVector> keys, long rows, Closer closer) {
    if (keys.isEmpty()) {
      return of(keys, rows, closer);
    }
    try (Closer scratch = new Closer()) {
      Object[] table = hashTable(unique, scratch);
      int count = claim(table, (int) unique.get(0).getRowCount(), scratch).count;
      DeviceMemoryBuffer ids = closer.add(CudfMemory.allocate(Integer.BYTES * rows));
      KERNELS.launch("look_up", rows, table, describe(keys, scratch), rows, ids);
      return new Groups((int) rows, count, ids, null);
    }
  }

  /** Returns the rank that owns each row's key. Without keys that is rank 0. */
  static ColumnVector owners(List<ColumnVector> keys, int rows, int ranks, Closer closer) {
    DeviceMemoryBuffer owners = closer.add(CudfMemory.allocate((long) Integer.BYTES * rows));
    KERNELS.launch("owners", rows, describe(keys, closer), keys.size(), rows, ranks, owners);
    return Tables.column(DType.INT32, rows, owners, closer);
  }

  int rows() {
    return rows;
  }

  int count() {
    return count;
  }

  /** How many copies of each group's totals kernels keep; see groups.cuh. */
  int copies() {
    return copies;
  }

  /**
   * A row of each group, or null for the one group of all rows. Groups that were looked up have
   * none.
   */
  @Nullable DeviceMemoryBuffer firsts() {
    return firsts;
  }

  /** What kernels take as {@code GROUPS}. */
  long[] arguments() {
    return new long[] {rows, Tables.address(ids), count, copies};
  }

  /** Returns each group's key, given the columns that the groups were found from. */
  List<ColumnVector> keys(List<ColumnVector> columns, Closer closer) {
    return columns.isEmpty() ? List.of() : take(columns, requireNonNull(firsts), closer);
  }

  /** Turns -0.0 into 0.0, in a column that nothing else uses. */
  static void unsignZeros(ColumnVector key) {
    if (key.getType().equals(DType.FLOAT32) || key.getType().equals(DType.FLOAT64)) {
      KERNELS.launch("unsign_zeros", key.getRowCount(), key.getRowCount(), key);
    }
  }

  /** Copies one row for each group, whose number is in {@code chosen}. */
  List<ColumnVector> take(List<ColumnVector> columns, DeviceMemoryBuffer chosen, Closer closer) {
    Table all = closer.add(Tables.of(columns));
    return Tables.columns(
        closer.add(all.gather(Tables.column(DType.INT32, count, chosen, closer))));
  }

  /** Returns an empty hash table for some keys, as kernels take it. */
  private static Object[] hashTable(List<ColumnVector> keys, Closer closer) {
    long rows = keys.get(0).getRowCount();
    if (rows > MOST_ROWS) {
      throw new SourceDeclined(
          SourceDeclined.Obstacle.MEMORY, "a rank has over 2^30 groups to merge");
    }
    long slots = Long.highestOneBit(4 * Math.max(1, rows) - 1);
    return new Object[] {
      describe(keys, closer), keys.size(), Tables.zeros(Integer.BYTES * slots, closer), slots - 1
    };
  }

  private static Groups claim(Object[] table, int rows, Closer closer) {
    DeviceMemoryBuffer ids = closer.add(CudfMemory.allocate((long) Integer.BYTES * rows));
    DeviceMemoryBuffer firsts = closer.add(CudfMemory.allocate((long) Integer.BYTES * rows));
    DeviceMemoryBuffer count = Tables.zeros(Integer.BYTES, closer);
    KERNELS.launch("claim", rows, table, rows, ids, firsts, count);
    return new Groups(rows, Tables.download(count.getAddress(), new int[1])[0], ids, firsts);
  }

  private static DeviceMemoryBuffer describe(List<ColumnVector> columns, Closer closer) {
    return Tables.upload(
        columns.stream().map(KernelFile::describe).flatMapToLong(Arrays::stream).toArray(), closer);
  }
}
