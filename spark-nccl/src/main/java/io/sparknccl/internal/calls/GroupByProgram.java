package io.sparknccl.internal.calls;

import io.sparknccl.internal.aggregate.GroupBy;
import io.sparknccl.internal.aggregate.gpu.TableGroupBy;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.stage.executor.RankBody;
import io.sparknccl.internal.stage.source.Pieces;
import io.sparknccl.internal.stage.storage.PieceSummary;
import io.sparknccl.internal.table.Chunks;
import java.util.List;
import org.apache.spark.sql.types.StructType;

/** Computes the measures of each group of an aggregate query, on the GPUs. */
final class GroupByProgram extends BlockProgram {
  private static final long serialVersionUID = 1;

  private final GroupBy groupBy;

  GroupByProgram(GroupBy groupBy) {
    super(groupBy.input());
    this.groupBy = groupBy;
  }

  @Override
  public String name() {
    return "aggregate";
  }

  @Override
  public StructType resultSchema() {
    return groupBy.resultSchema();
  }

  /**
   * Even one row stays on the executors. Spark evaluates a projection of the driver's rows before
   * any filter, such as a HAVING that guards a division.
   */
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

  /** The groups and their sums are the same from any source. */
  @Override
  public boolean triesRows(SourceDeclined declined) {
    return declined.obstacle() == SourceDeclined.Obstacle.SOURCE;
  }

  @Override
  public RankBody<Pieces<byte[]>> plan(
      List<List<PieceSummary.Size>> summaries, int[] owners, int ranks) {
    RankBody<Chunks> onTables = planOnTables(owners);
    return (rank, pieces) -> onTables.run(rank, rank.chunks(parts(pieces), true));
  }

  @Override
  public RankBody<Chunks> planOnTables(int[] owners) {
    return (rank, chunks) ->
        TableGroupBy.run(groupBy, rank.communicator(), chunks, rank.log(), rank.closer());
  }
}
