package io.sparknccl.internal.aggregate.gpu;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.DeviceMemoryBuffer;
import io.sparknccl.internal.cuda.CudfMemory;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.table.Closer;
import io.sparknccl.internal.table.DeviceExpression;
import io.sparknccl.internal.table.Evaluator;
import io.sparknccl.internal.table.KernelFile;
import io.sparknccl.internal.table.NumberColumn;
import io.sparknccl.internal.table.OnError;
import io.sparknccl.internal.table.Tables;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.sql.types.DataType;
import org.jspecify.annotations.Nullable;

/**
 * Counts, sums and extremes of grouped rows. Each has a row for each group, and lasts as long as
 * the closer.
 */
final class Totals {
  static final KernelFile KERNELS = new KernelFile(Totals.class, "totals.cu");

  private static final int MOST_LIMBS = 5;

  private final Groups groups;
  private final Closer closer;
  private @Nullable ColumnVector rowCounts;

  Totals(Groups groups, Closer closer) {
    this.groups = groups;
    this.closer = closer;
  }

  Groups groups() {
    return groups;
  }

  Closer closer() {
    return closer;
  }

  /** The limbs of an exact sum: room for a value's bits, and for those of any number of rows. */
  static int limbsFor(DType type) {
    return type.getSizeInBytes() <= Integer.BYTES ? 2 : type.getSizeInBytes() / Integer.BYTES + 1;
  }

  /** Counts a column's values, or the rows if it is null. */
  ColumnVector count(@Nullable ColumnVector column) {
    if (column != null && column.getNullCount() > 0) {
      return addWeights(column, null);
    }
    rowCounts = rowCounts == null ? addWeights(null, null) : rowCounts;
    return rowCounts;
  }

  /**
   * Adds longs, which wrap.
   *
   * @param present if given, only rows where it is not null count
   * @param weights null for ones
   */
  ColumnVector addWeights(@Nullable ColumnVector present, @Nullable ColumnVector weights) {
    return add(
        DType.INT64,
        KERNELS,
        "add_weights",
        present == null ? 0 : Tables.validity(present),
        Tables.data(weights));
  }

  ColumnVector addReals(ColumnVector column) {
    return add(DType.FLOAT64, KERNELS, "add_reals", column);
  }

  /** Returns the limbs of a column's exact sums. */
  List<ColumnVector> addExact(ColumnVector column) {
    List<DeviceMemoryBuffer> cells =
        Stream.generate(this::newCells).limit(limbsFor(column.getType())).toList();
    KERNELS.launch(
        "add_exact",
        groups.rows(),
        groups.arguments(),
        column,
        Arrays.copyOf(cells.toArray(), MOST_LIMBS));
    return carried(cells.stream().map(limb -> collapse(DType.INT64, limb)).toList());
  }

  /** Adds exact sums. */
  List<ColumnVector> addLimbs(List<ColumnVector> limbs) {
    return carried(limbs.stream().map(limb -> addWeights(null, limb)).toList());
  }

  /** Turns the limbs of each row into a number, or declines one that is an error to Spark. */
  static ColumnVector narrow(
      List<ColumnVector> limbs, DataType type, OnError overflow, Closer closer) {
    int rows = (int) carried(limbs).get(0).getRowCount();
    return new NumberColumn(type, rows, overflow, closer)
        .write(KERNELS, "narrow", rows, addresses(limbs))
        .orElseThrow(
            () ->
                new SourceDeclined(
                    SourceDeclined.Obstacle.OVERFLOW, "a sum overflows " + type.simpleString()));
  }

  /** Returns null for a group without values. */
  ColumnVector extreme(ColumnVector column, DataType type, boolean largest) {
    if (groups.rows() == 0 && groups.count() > 0) {
      return closer.add(Evaluator.repeat(DeviceExpression.Constant.ofNull(type), groups.count()));
    }
    int direction = largest ? 1 : -1;
    int count = groups.count();
    DeviceMemoryBuffer best = closer.add(CudfMemory.allocate(Integer.BYTES * cells()));
    KERNELS.launch("start_extremes", cells(), count, groups.copies(), groups.firsts(), best);
    KERNELS.launch("find_extremes", groups.rows(), groups.arguments(), column, direction, best);
    KERNELS.launch(
        "collapse_extremes", cells() - count, count, groups.copies(), column, direction, best);
    return groups.take(List.of(column), best, closer).get(0);
  }

  /**
   * Runs a kernel that takes {@code GROUPS} first, and last the cells of longs or doubles that it
   * adds to.
   */
  ColumnVector add(DType type, KernelFile file, String kernel, @Nullable Object... arguments) {
    DeviceMemoryBuffer cells = newCells();
    file.launch(kernel, groups.rows(), groups.arguments(), arguments, cells);
    return collapse(type, cells);
  }

  private long cells() {
    return (long) groups.count() * groups.copies();
  }

  private DeviceMemoryBuffer newCells() {
    return Tables.zeros(Long.BYTES * cells(), closer);
  }

  private ColumnVector collapse(DType type, DeviceMemoryBuffer cells) {
    KERNELS.launch(
        "collapse",
        cells() - groups.count(),
        cells(),
        groups.count(),
        type.equals(DType.FLOAT64),
        cells);
    return Tables.column(type, groups.count(), cells, closer);
  }

  private static List<ColumnVector> carried(List<ColumnVector> limbs) {
    long rows = limbs.get(0).getRowCount();
    KERNELS.launch("carry", rows, rows, addresses(limbs));
    return limbs;
  }

  private static long[] addresses(List<ColumnVector> limbs) {
    return Arrays.copyOf(limbs.stream().mapToLong(Tables::data).toArray(), MOST_LIMBS);
  }
}
