package io.sparknccl.internal.calls;

import io.sparknccl.ReduceOp;
import io.sparknccl.internal.aggregate.KeyedReduction;
import io.sparknccl.internal.aggregate.Keys;
import io.sparknccl.internal.aggregate.Reduction;
import io.sparknccl.internal.aggregate.gpu.KeyedStates;
import io.sparknccl.internal.rows.Heap;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.stage.executor.RankBody;
import io.sparknccl.internal.stage.executor.RankInput;
import io.sparknccl.internal.stage.source.Pieces;
import io.sparknccl.internal.stage.storage.PieceSummary;
import io.sparknccl.internal.table.BusyRanks;
import io.sparknccl.internal.table.Chunks;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.function.Supplier;
import org.apache.commons.lang3.ArrayUtils;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/**
 * Reduces the rows of each key to one: tables on the GPU, and rows that Spark has packed on the
 * CPU.
 */
public final class ByKeyProgram extends BlockProgram {
  private static final long serialVersionUID = 1L;

  private final StructType input;
  private final StructType keys;
  private final Reduction reduction;

  /** Takes an input whose first columns are the keys. */
  public ByKeyProgram(StructType input, int keyCount, ReduceOp op) {
    super(input);
    StructField[] fields = input.fields();
    this.input = input;
    this.keys = new StructType(Arrays.copyOf(fields, keyCount));
    Keys.check(keys);
    this.reduction =
        new Reduction(new StructType(Arrays.copyOfRange(fields, keyCount, fields.length)), op);
  }

  @Override
  public String name() {
    return "reduceByKey";
  }

  @Override
  public StructType resultSchema() {
    return new StructType(ArrayUtils.addAll(keys.fields(), reduction.resultSchema().fields()));
  }

  @Override
  public boolean isUnordered() {
    return true;
  }

  @Override
  public boolean ignoresPartitions() {
    return true;
  }

  @Override
  public boolean needsBalance() {
    return true;
  }

  @Override
  public RankBody<Pieces<byte[]>> plan(
      List<List<PieceSummary.Size>> summaries, int[] owners, int ranks) {
    return (rank, pieces) -> {
      List<Supplier<Iterator<byte[]>>> partitions = new ArrayList<>();
      pieces.partitions().forEach(partition -> partitions.add(() -> pieces.of(partition)));
      return onCpu(rank, rank.busy()).run(partitions, Layout.of(resultSchema()));
    };
  }

  @Override
  public RankBody<Chunks> planOnTables(int[] owners) {
    return (rank, chunks) -> {
      KeyedReduction host = onCpu(rank, chunks.ranks());
      Iterator<byte[]> states =
          KeyedStates.run(
              layout,
              reduction.rules(),
              host.stateLayout(),
              rank.communicator(),
              chunks,
              rank.log(),
              rank.closer());
      return host.finish(
          states, Layout.of(resultSchema()), rank.threads(), rank.asTask(), rank.closer());
    };
  }

  private KeyedReduction onCpu(RankInput rank, BusyRanks busy) {
    return new KeyedReduction(
        input, reduction, rank.communicator(), busy, Heap.usable() / 5 / rank.residents().size());
  }
}
