package io.sparknccl.internal.calls;

import io.sparknccl.ReduceOp;
import io.sparknccl.internal.aggregate.Reduction;
import io.sparknccl.internal.rows.BlockWriter;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.stage.executor.TableProgram;
import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.stream.LongStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** Reduces each partition as it is packed, so that only partial results reach the ranks. */
public final class AllReduceProgram implements TableProgram<Object> {
  private static final long serialVersionUID = 1;

  private final Reduction reduction;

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

  /** The header's label carries the header itself. */
  @Override
  public long[] label(Object piece, int index) {
    LongStream bytes = LongStream.of((long) Long.BYTES * Array.getLength(piece));
    return (index == 0 ? LongStream.concat(bytes, Arrays.stream((long[]) piece)) : bytes).toArray();
  }

  @Override
  public RankBody<Object> plan(List<List<long[]>> labels, int[] owners, int ranks) {
    Reduction.Agreed agreed =
        reduction.agree(
            labels.stream()
                .map(partition -> Arrays.copyOfRange(partition.get(0), 1, partition.get(0).length))
                .toList());
    Layout layout = Layout.of(resultSchema());
    return input -> {
      Optional<InternalRow> row =
          agreed.total(input.pieces(), input.threads(), input.communicator());
      return BlockWriter.blocks(layout, row.stream().iterator());
    };
  }
}
