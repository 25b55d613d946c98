package io.sparknccl.internal.calls;

import io.sparknccl.ReduceOp;
import io.sparknccl.internal.aggregate.Reduction;
import io.sparknccl.internal.aggregate.Shape;
import io.sparknccl.internal.aggregate.SparseArrays;
import io.sparknccl.internal.aggregate.gpu.TableReduction;
import io.sparknccl.internal.rows.BlockWriter;
import io.sparknccl.internal.rows.Heap;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.stage.executor.RankBody;
import io.sparknccl.internal.stage.executor.RankInput;
import io.sparknccl.internal.stage.executor.TransformProgram;
import io.sparknccl.internal.stage.source.Pieces;
import io.sparknccl.internal.stage.storage.PieceSummary;
import io.sparknccl.internal.table.Chunks;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.function.IntPredicate;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/**
 * Reduces all rows to one. Tables are reduced on the GPU. Rows that Spark's CPU holds are reduced
 * as they are packed, so that only partial results reach the ranks.
 */
public final class AllReduceProgram implements TransformProgram<Object, AllReduceProgram.Summary> {
  private static final long serialVersionUID = 1;

  private final Reduction reduction;

  /**
   * What the driver hears of a partial result.
   *
   * @param shapes of each column, for the first piece of a partition
   */
  public record Summary(long bytes, List<Shape> shapes) implements PieceSummary {}

  public AllReduceProgram(StructType input, ReduceOp op) {
    this.reduction = new Reduction(input, op);
  }

  @Override
  public String name() {
    return "allReduce";
  }

  @Override
  public StructType resultSchema() {
    return reduction.resultSchema();
  }

  @Override
  public boolean isOneRow() {
    return true;
  }

  @Override
  public boolean ignoresPartitions() {
    return true;
  }

  @Override
  public boolean needsBalance() {
    return false;
  }

  @Override
  public Class<Object> pieceType() {
    return Object.class;
  }

  @Override
  public Iterator<Object> pack(Iterator<InternalRow> rows, boolean lasting) {
    return reduction.partial(rows).iterator();
  }

  @Override
  public Summary summarize(Object piece, int index) {
    return new Summary(
        SparseArrays.bytes(piece), index == 0 ? Shape.readAll((long[]) piece) : List.of());
  }

  /**
   * Java's collector does not move a large array, so a stored total can take the only gap in which
   * the next task's would fit.
   */
  @Override
  public boolean crowdsHeap(Object piece) {
    return SparseArrays.bytes(piece) >= Heap.LEAST_RESERVATION;
  }

  @Override
  public RankBody<Pieces<Object>> plan(List<List<Summary>> summaries, int[] owners, int ranks) {
    Reduction.Agreed agreed =
        reduction.agree(summaries.stream().map(pieces -> pieces.get(0).shapes()).toList());
    Layout layout = Layout.of(resultSchema());
    return (rank, pieces) -> {
      claimHeap(rank, reduction, agreed.lengths(), resident -> resident == 0);
      Optional<InternalRow> row = agreed.total(pieces.all(), rank.threads(), rank.communicator());
      return BlockWriter.blocks(layout, row.stream().iterator());
    };
  }

  @Override
  public RankBody<Chunks> planOnTables(int[] owners) {
    Layout layout = Layout.of(resultSchema());
    return (rank, chunks) -> {
      try (TableReduction tables =
          new TableReduction(
              rank.communicator(),
              reduction,
              lengths -> {
                if (rank.communicator().rank() == 0) {
                  claimHeap(rank, reduction, lengths, resident -> true);
                }
              })) {
        return BlockWriter.blocks(layout, tables.toOneRow(chunks));
      }
    };
  }

  /** Refuses the call unless the heap has room for one row of these lengths. */
  static void claimHeap(
      RankInput rank, Reduction reduction, int[] lengths, IntPredicate makesResult) {
    rank.claimHeap(
        resident -> reduction.heapBytes(lengths, makesResult.test(resident)),
        () -> "reduce to a dense row of " + Arrays.stream(lengths).asLongStream().sum() + " values",
        Reduction.ALTERNATIVE);
  }
}
