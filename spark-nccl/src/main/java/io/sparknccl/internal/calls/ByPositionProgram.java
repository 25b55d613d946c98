package io.sparknccl.internal.calls;

import io.sparknccl.ReduceOp;
import io.sparknccl.internal.aggregate.Reduction;
import io.sparknccl.internal.aggregate.RowReduction;
import io.sparknccl.internal.aggregate.Shape;
import io.sparknccl.internal.aggregate.gpu.TableReduction;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rows.BlockColumn;
import io.sparknccl.internal.rows.BlockReader;
import io.sparknccl.internal.rows.BlockWriter;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.stage.executor.RankBody;
import io.sparknccl.internal.stage.executor.RankInput;
import io.sparknccl.internal.stage.executor.TransformProgram;
import io.sparknccl.internal.stage.source.Pieces;
import io.sparknccl.internal.stage.storage.PieceSummary;
import io.sparknccl.internal.table.Chunks;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** Reduces row j of every partition to row j of the result. */
public final class ByPositionProgram
    implements TransformProgram<byte[], ByPositionProgram.Summary> {
  private static final long serialVersionUID = 1;

  /** How many different row counts an error lists. */
  private static final int COUNTS_SHOWN = 8;

  private final StructType input;
  private final Layout layout;
  private final Reduction reduction;

  /**
   * What the driver hears of a block.
   *
   * @param shapes of each column
   */
  public record Summary(long bytes, int rows, List<Shape> shapes) implements PieceSummary {}

  public ByPositionProgram(StructType input, ReduceOp op) {
    this.reduction = new Reduction(input, op);
    this.input = input;
    this.layout = Layout.of(input);
  }

  @Override
  public String name() {
    return "allReduceByPosition";
  }

  @Override
  public StructType resultSchema() {
    return reduction.resultSchema();
  }

  @Override
  public boolean isOneRow() {
    return false;
  }

  @Override
  public boolean needsBalance() {
    return false;
  }

  @Override
  public Class<byte[]> pieceType() {
    return byte[].class;
  }

  @Override
  public Iterator<byte[]> pack(Iterator<InternalRow> rows, boolean lasting) {
    return BlockWriter.blocks(layout, rows);
  }

  @Override
  public Summary summarize(byte[] block, int index) {
    BlockColumn columns = BlockColumn.parse(layout, block);
    return new Summary(block.length, columns.rows(), reduction.shapes(columns));
  }

  @Override
  public RankBody<Pieces<byte[]>> plan(List<List<Summary>> summaries, int[] owners, int ranks) {
    long rows = commonRowCount(summaries);
    int[] lengths =
        reduction
            .agree(summaries.stream().flatMap(List::stream).map(Summary::shapes).toList())
            .lengths();
    long[] largestBlocks =
        summaries.stream()
            .mapToLong(blocks -> blocks.stream().mapToLong(Summary::bytes).max().orElse(0))
            .toArray();
    return (rank, pieces) -> {
      claimHeap(rank, lengths);
      List<Supplier<Iterator<InternalRow>>> partitions = new ArrayList<>();
      long openBytes = 0;
      for (int partition : pieces.partitions()) {
        partitions.add(() -> BlockReader.views(input, pieces.of(partition)));
        openBytes += largestBlocks[partition];
      }
      return blocks(
          new RowReduction(reduction.rules(), rows, lengths, rank.communicator())
              .run(partitions, openBytes));
    };
  }

  @Override
  public RankBody<Chunks> planOnTables(int[] owners) {
    return (rank, chunks) -> {
      TableReduction tables =
          new TableReduction(rank.communicator(), reduction, lengths -> claimHeap(rank, lengths));
      rank.resources().add(tables::close);
      return blocks(tables.byPosition(chunks, owners.length));
    };
  }

  private void claimHeap(RankInput rank, int[] lengths) {
    AllReduceProgram.claimHeap(rank, reduction, lengths, resident -> true);
  }

  private Iterator<byte[]> blocks(Iterator<InternalRow> rows) {
    return BlockWriter.blocks(Layout.of(resultSchema()), rows);
  }

  private static long commonRowCount(List<List<Summary>> summaries) {
    Map<Long, Integer> firstWith = new LinkedHashMap<>();
    for (int partition = 0; partition < summaries.size(); partition++) {
      firstWith.putIfAbsent(
          summaries.get(partition).stream().mapToLong(Summary::rows).sum(), partition);
    }
    if (firstWith.size() > 1) {
      List<String> counts =
          firstWith.entrySet().stream()
              .limit(COUNTS_SHOWN)
              .map(e -> "partition " + e.getValue() + " has " + Messages.count(e.getKey(), "row"))
              .toList();
      throw new IllegalArgumentException(
          "Cannot reduce by position: every partition needs the same number of rows, but "
              + Messages.list(counts)
              + ".");
    }
    return firstWith.keySet().stream().findAny().orElse(0L);
  }
}
