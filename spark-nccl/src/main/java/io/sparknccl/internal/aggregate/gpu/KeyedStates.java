package io.sparknccl.internal.aggregate.gpu;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.DeviceMemoryBuffer;
import io.sparknccl.Communicator;
import io.sparknccl.internal.aggregate.ColumnRule;
import io.sparknccl.internal.aggregate.ValueReaders;
import io.sparknccl.internal.cuda.CudfMemory;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.table.Chunks;
import io.sparknccl.internal.table.Closer;
import io.sparknccl.internal.table.DeviceExpression;
import io.sparknccl.internal.table.Evaluator;
import io.sparknccl.internal.table.KernelFile;
import io.sparknccl.internal.table.ListColumn;
import io.sparknccl.internal.table.Tables;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;

/**
 * The totals of {@code reduceByKey} on the GPUs. A column's state is a list of longs, as {@link
 * RowTotals} exports it, so that one code makes the results of both back ends. It declines a column
 * whose values differ in length.
 */
public final class KeyedStates implements Folding {
  private static final KernelFile KERNELS = new KernelFile(KeyedStates.class, "keyed.cu");

  /** As in keyed.cu. */
  private static final int HEADER_WORDS = 2;

  private static final DataType STATE = DataTypes.createArrayType(DataTypes.LongType, false);

  private final List<ColumnRule> rules;

  private KeyedStates(List<ColumnRule> rules) {
    this.rules = rules;
  }

  /**
   * Returns the blocks of this rank's keys and their states. Every rank calls it.
   *
   * @param input the keys' columns, and then one for each rule
   * @param closer frees the device memory, once the blocks have been read
   */
  public static Iterator<byte[]> run(
      Layout input,
      List<ColumnRule> rules,
      Layout states,
      Communicator comm,
      Chunks chunks,
      Consumer<String> log,
      Closer closer) {
    Grouping grouping = new Grouping(comm, chunks, input.children().size() - rules.size(), closer);
    Partials partials = grouping.by(List.of(), new KeyedStates(rules));
    return grouping.run(input, log)
        ? chunks.download(states, partials.merged(), closer)
        : Collections.emptyIterator();
  }

  @Override
  public List<ColumnVector> fold(List<ColumnVector> input, Totals totals) {
    List<ColumnVector> values = input.subList(input.size() - rules.size(), input.size());
    return IntStream.range(0, rules.size())
        .mapToObj(i -> fold(rules.get(i), values.get(i), totals))
        .toList();
  }

  @Override
  public List<ColumnVector> merge(List<ColumnVector> states, Totals totals) {
    return IntStream.range(0, rules.size())
        .mapToObj(i -> merge(rules.get(i), states.get(i), totals))
        .toList();
  }

  private static ColumnVector fold(ColumnRule rule, ColumnVector column, Totals totals) {
    int length = DeviceTotals.lengthOf(rule, column);
    if (length == ListColumn.NO_LENGTH) {
      return nulls(totals);
    }
    ListColumn in = DeviceTotals.locate(rule, column);
    return lists(
        rule,
        length,
        totals,
        "fold_rows",
        in.lanes(),
        in.validity(),
        in.kinds(),
        in.indexOffsets(),
        in.indices(),
        in.offsets(),
        in.values(),
        in.valueValidity(),
        DeviceTotals.kindOf(rule),
        ValueReaders.unit(rule.element()));
  }

  private static ColumnVector merge(ColumnRule rule, ColumnVector state, Totals totals) {
    if (state.getNullCount() == state.getRowCount()) {
      return nulls(totals);
    }
    ListColumn in = ListColumn.of(state);
    int length = (in.length() - HEADER_WORDS) / wordsAtEachPosition(rule);
    return lists(
        rule,
        length,
        totals,
        "fold_lists",
        Math.min(in.lanes(), Integer.highestOneBit(Math.max(1, length))),
        in.validity(),
        in.offsets(),
        in.values());
  }

  private static ColumnVector lists(
      ColumnRule rule, int length, Totals totals, String kernel, int lanes, Object... input) {
    Groups groups = totals.groups();
    long stride = HEADER_WORDS + (long) length * wordsAtEachPosition(rule);
    if (stride > (Integer.MAX_VALUE - 1) / groups.count()) {
      throw new SourceDeclined(
          SourceDeclined.Obstacle.MEMORY,
          "the totals of `" + rule.name() + "` are too many for a cuDF column");
    }
    long words = stride * groups.count();
    try (Closer scratch = new Closer()) {
      DeviceMemoryBuffer data = scratch.add(CudfMemory.allocate(Long.BYTES * words));
      DeviceMemoryBuffer offsets =
          scratch.add(CudfMemory.allocate(Integer.BYTES * (groups.count() + 1L)));
      Object[] lists = {
        rule.fold().code(),
        rule.stateWidth(),
        length,
        stride,
        data,
        Tables.zeros((long) Integer.BYTES * DeviceTotals.LOCKS, scratch)
      };
      KERNELS.launch("start", words, groups.count(), lists, offsets);
      KERNELS.launch(kernel, (long) groups.rows() * lanes, groups.arguments(), lists, lanes, input);
      ColumnView[] child = {
        scratch.add(new ColumnView(DType.INT64, words, Optional.of(0L), data, null))
      };
      ColumnView view =
          scratch.add(
              new ColumnView(DType.LIST, groups.count(), Optional.of(0L), null, offsets, child));
      return totals.closer().add(view.copyToColumnVector());
    }
  }

  private static int wordsAtEachPosition(ColumnRule rule) {
    return rule.stateWidth() + (rule.countsPositions() ? 1 : 0);
  }

  private static ColumnVector nulls(Totals totals) {
    return totals
        .closer()
        .add(Evaluator.repeat(DeviceExpression.Constant.ofNull(STATE), totals.groups().count()));
  }
}
