package io.sparknccl.internal.aggregate.gpu;

import ai.rapids.cudf.ColumnView;
import io.sparknccl.Buffer;
import io.sparknccl.Communicator;
import io.sparknccl.ElementType;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.aggregate.ColumnRule;
import io.sparknccl.internal.aggregate.RowTotals;
import io.sparknccl.internal.aggregate.RowWindow;
import io.sparknccl.internal.aggregate.ValueReaders;
import io.sparknccl.internal.cuda.CudaDevices;
import io.sparknccl.internal.cuda.Kernels;
import io.sparknccl.internal.nccl.NativeAccess;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.table.CudfTypes;
import io.sparknccl.internal.table.KernelFile;
import io.sparknccl.internal.table.ListColumn;
import io.sparknccl.internal.table.Tables;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.LongStream;

/** The arrays of {@link RowTotals}, on the GPU. Several threads may add to them at once. */
final class DeviceTotals implements AutoCloseable {
  /** As in states.cuh. */
  static final int LOCKS = 1024;

  /** About how many blocks keep a GPU busy. */
  private static final int BLOCKS = 2048;

  /** A block adds to a limb once for at least this many rows, so that no limb can overflow. */
  private static final int ROWS_FOR_EACH_BLOCK = 256;

  private final Communicator comm;
  private final ColumnRule rule;
  private final int length;
  private final int kind;
  private final Buffer state;
  private final Buffer values;
  private final Buffer counts;
  private final Buffer locks;

  /** A failed call's buffers are freed with its communicator. */
  DeviceTotals(Communicator comm, ColumnRule rule, long rows, int length) {
    this.comm = comm;
    this.rule = rule;
    this.length = length;
    this.kind = kindOf(rule);
    this.state = comm.allocate(rule.fold().stateType(), rows * length * rule.stateWidth());
    this.values = zeros(ElementType.INT64, rows);
    this.counts = zeros(ElementType.INT64, rule.countsPositions() ? rows * length : 0);
    this.locks = zeros(ElementType.INT32, LOCKS);
    kernels().launch("start", state.count(), address(state), state.count(), rule.fold().code());
    CudaDevices.synchronize();
  }

  /** Returns the length of a column's values, or {@link ListColumn#NO_LENGTH}. */
  static int lengthOf(ColumnRule rule, ColumnView column) {
    if (column.getNullCount() == column.getRowCount()) {
      return ListColumn.NO_LENGTH;
    }
    return rule.form() == ColumnRule.Form.SCALAR ? 1 : ListColumn.of(column).length();
  }

  static int kindOf(ColumnRule rule) {
    return KernelFile.kindOf(CudfTypes.of(Layout.ofColumn(rule.element())));
  }

  static ListColumn locate(ColumnRule rule, ColumnView column) {
    return rule.form() == ColumnRule.Form.SCALAR
        ? ListColumn.ofScalars(column)
        : ListColumn.of(column);
  }

  private static Kernels kernels() {
    return Tables.kernels(DeviceTotals.class, "fold.cu");
  }

  int length() {
    return length;
  }

  /** Adds all of a column's rows to the only row of the totals. */
  void addAll(ColumnView column) {
    ListColumn input = locate(rule, column);
    int across = Math.min(Kernels.BLOCK, Integer.highestOneBit(2 * Math.max(1, length) - 1));
    long tiles = (Math.max(1, length) - 1L) / across + 1;
    long groups = Math.max(1, Math.min(BLOCKS / tiles, input.rows() / ROWS_FOR_EACH_BLOCK));
    long present = column.getRowCount() - column.getNullCount();
    launch("fold_down", tiles * groups * Kernels.BLOCK, input, across, tiles, present);
    if (input.indices() != 0) {
      launch("fold_each", (long) input.rows() * input.lanes(), input, input.lanes(), 0, 0);
    }
  }

  /** Adds each of a column's rows to its own row of the totals. */
  void addFrom(long firstRow, ColumnView column) {
    ListColumn input = locate(rule, column);
    launch("fold_each", (long) input.rows() * input.lanes(), input, input.lanes(), firstRow, 1);
  }

  /**
   * Reduces some rows over all ranks, inside a group.
   *
   * @return what downloads them on the root, once the group has finished
   */
  Supplier<RowTotals> share(RowWindow window) {
    Buffer ownState = part(state, window, (long) length * rule.stateWidth());
    Buffer ownValues = part(values, window, 1);
    Buffer ownCounts = part(counts, window, rule.countsPositions() ? length : 0);
    int root = window.root();
    comm.reduce(ownValues, ownValues, ReduceOp.SUM, root);
    comm.reduce(ownCounts, ownCounts, ReduceOp.SUM, root);
    Optional<ReduceOp> op = rule.fold().collective();
    int size = (int) ownState.count();
    long[] gathered =
        new long[op.isEmpty() && comm.rank() == root ? Math.multiplyExact(size, comm.size()) : 0];
    if (op.isPresent()) {
      comm.reduce(ownState, ownState, op.get(), root);
    } else {
      comm.gather(ownState, comm.wrap(gathered), root);
    }
    return () -> {
      RowTotals totals = new RowTotals(rule, window.rows(), length);
      ownValues.copyTo(totals.values());
      ownCounts.copyTo(totals.counts());
      if (totals.state() instanceof double[] doubles) {
        ownState.copyTo(doubles);
      } else {
        ownState.copyTo((long[]) totals.state());
      }
      for (int at = 0; at < gathered.length; at += size) {
        totals.merge(Arrays.copyOfRange(gathered, at, at + size));
      }
      return totals;
    };
  }

  @Override
  public void close() {
    List.of(state, values, counts, locks).forEach(Buffer::close);
  }

  private void launch(String kernel, long threads, ListColumn input, long... more) {
    LongStream shared =
        LongStream.of(
            input.rows(),
            input.validity(),
            input.kinds(),
            input.indexOffsets(),
            input.indices(),
            input.offsets(),
            input.values(),
            input.valueValidity(),
            kind,
            Double.doubleToRawLongBits(ValueReaders.unit(rule.element())),
            rule.fold().code(),
            rule.stateWidth(),
            length,
            address(state),
            address(values),
            counts.count() == 0 ? 0 : address(counts),
            address(locks));
    kernels().launch(kernel, threads, LongStream.concat(shared, Arrays.stream(more)).toArray());
  }

  private Buffer zeros(ElementType type, long count) {
    Buffer buffer = comm.allocate(type, count);
    CudaDevices.zero(address(buffer), count * type.bytes());
    return buffer;
  }

  private static Buffer part(Buffer buffer, RowWindow window, long perRow) {
    return buffer.slice(window.first() * perRow, window.rows() * perRow);
  }

  private static long address(Buffer buffer) {
    return NativeAccess.address(buffer);
  }
}
