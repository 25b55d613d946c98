package io.sparknccl.internal.ml;

import io.sparknccl.Phase;
import io.sparknccl.internal.ml.data.SampleBlock;
import io.sparknccl.internal.ml.data.SamplePacker;
import io.sparknccl.internal.ml.data.SampleSummary;
import io.sparknccl.internal.ml.data.Samples;
import io.sparknccl.internal.ml.data.Share;
import io.sparknccl.internal.ml.data.TrainingColumns;
import io.sparknccl.internal.stage.executor.FrameProgram;
import io.sparknccl.internal.stage.executor.RankBody;
import io.sparknccl.internal.stage.executor.RankInput;
import io.sparknccl.internal.stage.source.Pieces;
import io.sparknccl.internal.table.Chunks;
import java.io.Serializable;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** Loads each rank's rows into its back end's memory, once, and runs a trainer on them. */
final class FitProgram implements FrameProgram<SampleBlock, SampleSummary> {
  private static final long serialVersionUID = 1;

  /**
   * @param schema of {@link TrainingColumns#select}
   * @param memoryLimit on each rank, or 0 for none
   */
  record Request(String name, TrainingColumns columns, StructType schema, long memoryLimit)
      implements Serializable {}

  private final Request request;

  /** Pack tasks have no use for it, and it holds the estimator. */
  private final transient Fit.Planner<?> planner;

  FitProgram(Request request, Fit.Planner<?> planner) {
    this.request = request;
    this.planner = planner;
  }

  @Override
  public String name() {
    return request.name();
  }

  @Override
  public boolean needsBalance() {
    return true;
  }

  @Override
  public boolean wantsCores() {
    return true;
  }

  @Override
  public Class<SampleBlock> pieceType() {
    return SampleBlock.class;
  }

  @Override
  public Iterator<SampleBlock> pack(Iterator<InternalRow> rows, boolean lasting) {
    return new SamplePacker(rows, request.columns(), request.schema(), lasting);
  }

  @Override
  public SampleSummary summarize(SampleBlock block, int index) {
    return SampleSummary.of(block.share(), block.labels(), request.columns());
  }

  @Override
  public RankBody<Pieces<SampleBlock>> plan(
      List<List<SampleSummary>> summaries, int[] owners, int ranks) {
    FitPlan plan = FitPlan.of(request, planner, summaries, owners, ranks);
    return new BlockFit(plan);
  }

  @Override
  public RankBody<Chunks> planOnTables(int[] owners) {
    return new TableFit(request, planner, owners);
  }

  private record BlockFit(FitPlan plan) implements RankBody<Pieces<SampleBlock>> {
    @Override
    public Iterator<byte[]> run(RankInput rank, Pieces<SampleBlock> pieces) {
      SampleMemory memory = SampleMemory.of(rank.backend());
      plan.memory().check(rank.communicator(), memory);
      Share share = plan.shareOf(rank);
      long start = System.nanoTime();
      try (Samples samples = memory.allocate(share, rank.communicator(), rank.threads())) {
        samples.load(pieces.all());
        rank.meter().add(Phase.UPLOAD, start, memory.uploadedBytes(share));
        return plan.train(rank, samples);
      }
    }
  }
}
