package io.sparknccl.internal.calls;

import io.sparknccl.internal.stage.executor.RankBody;
import io.sparknccl.internal.stage.source.Pieces;
import io.sparknccl.internal.stage.storage.PieceSummary;
import io.sparknccl.internal.table.Chunks;
import io.sparknccl.internal.table.TableGather;
import java.util.List;
import org.apache.spark.sql.types.StructType;

/** Gives every rank every row, in the input's order. */
public final class AllGatherProgram extends BlockProgram {
  private static final long serialVersionUID = 1;

  private final StructType schema;

  public AllGatherProgram(StructType schema) {
    super(schema);
    this.schema = schema;
  }

  @Override
  public String name() {
    return "allGather";
  }

  @Override
  public StructType resultSchema() {
    return schema;
  }

  @Override
  public boolean needsBalance() {
    return false;
  }

  @Override
  public RankBody<Pieces<byte[]>> plan(
      List<List<PieceSummary.Size>> summaries, int[] owners, int ranks) {
    List<List<BlockGather.Entry>> windows = BlockGather.windows(summaries, owners);
    RankBody<Chunks> onTables = planOnTables(owners);
    return (rank, pieces) -> {
      // A cuDF table has at least one column.
      if (!rank.backend().hasTables() || schema.isEmpty()) {
        return new BlockGather(rank.communicator(), pieces.all(), windows);
      }
      return onTables.run(rank, rank.chunks(parts(pieces), false));
    };
  }

  @Override
  public RankBody<Chunks> planOnTables(int[] owners) {
    return (rank, chunks) -> {
      TableGather gather =
          new TableGather(rank.communicator(), chunks, owners, layout, rank.threads());
      rank.resources().add(gather::close);
      return gather;
    };
  }
}
