package io.sparknccl.internal.calls;

import io.sparknccl.ReduceOp;
import io.sparknccl.internal.aggregate.Reduction;
import io.sparknccl.internal.aggregate.Shape;
import io.sparknccl.internal.rows.BlockWriter;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.stage.executor.TableProgram;
import io.sparknccl.internal.stage.storage.PieceSummary;
import java.lang.reflect.Array;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** Reduces each partition as it is packed, so that only partial results reach the ranks. */
public final class AllReduceProgram implements TableProgram<Object, AllReduceProgram.Summary> {
  private static final long serialVersionUID = 1;

  private final Reduction reduction;

  /**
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
  public boolean needsBalance() {
    return false;
  }

  @Override
  public Class<Object> pieceType() {
    return Object.class;
  }

  @Override
  public Iterator<Object> pack(Iterator<InternalRow> rows) {
    return reduction.partial(rows).iterator();
  }

  @Override
  public Summary summarize(Object piece, int index) {
    return new Summary(
        (long) Long.BYTES * Array.getLength(piece),
        index == 0 ? Shape.readAll((long[]) piece) : List.of());
  }

  @Override
  public RankBody<Object> plan(List<List<Summary>> summaries, int[] owners, int ranks) {
    Reduction.Agreed agreed =
        reduction.agree(summaries.stream().map(pieces -> pieces.get(0).shapes()).toList());
    Layout layout = Layout.of(resultSchema());
    return input -> {
      Optional<InternalRow> row =
          agreed.total(input.pieces(), input.threads(), input.communicator());
      return BlockWriter.blocks(layout, row.stream().iterator());
    };
  }
}
