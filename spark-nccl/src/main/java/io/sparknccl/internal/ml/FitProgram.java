package io.sparknccl.internal.ml;

import io.sparknccl.Communicator;
import io.sparknccl.Phase;
import io.sparknccl.internal.ml.algorithms.Trainer;
import io.sparknccl.internal.ml.algorithms.Training;
import io.sparknccl.internal.ml.data.SampleBlock;
import io.sparknccl.internal.ml.data.Samples;
import io.sparknccl.internal.ml.data.Share;
import io.sparknccl.internal.ml.data.TrainingColumns;
import io.sparknccl.internal.rows.DoubleBlocks;
import io.sparknccl.internal.stage.executor.Program;
import io.sparknccl.internal.stage.storage.PieceSummary;
import java.util.Arrays;
import java.util.List;

/** Loads each rank's rows into its back end's memory, once, and runs a trainer on them. */
final class FitProgram implements Program<SampleBlock, FitProgram.Summary> {
  private static final long serialVersionUID = 1;

  private final String name;
  private final TrainingColumns columns;
  private final long memoryLimit;
  private final transient Fit.Planner<?> planner;

  /** The size of some rows, and their largest class label, or 0 where labels are no classes. */
  record Summary(Share share, int largestClass) implements PieceSummary {
    @Override
    public long bytes() {
      return share.bytes();
    }
  }

  FitProgram(String name, TrainingColumns columns, long memoryLimit, Fit.Planner<?> planner) {
    this.name = name;
    this.columns = columns;
    this.memoryLimit = memoryLimit;
    this.planner = planner;
  }

  @Override
  public String name() {
    return name;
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
  public Summary summarize(SampleBlock block, int index) {
    double largest = 0;
    for (int row = 0; columns.classLabels() && row < block.rows(); row++) {
      largest = Math.max(largest, block.labels()[row]);
    }
    return new Summary(block.share(), (int) largest);
  }

  @Override
  public RankBody<SampleBlock> plan(List<List<Summary>> summaries, int[] owners, int ranks) {
    List<Summary> all = summaries.stream().flatMap(List::stream).toList();
    if (all.isEmpty()) {
      throw new IllegalArgumentException(
          "Cannot fit: the input has no rows"
              + (columns.weight() == null ? "." : " whose weight is above 0."));
    }
    int features = all.get(0).share().features();
    Share[] shares = new Share[ranks];
    Arrays.fill(shares, new Share(features, 0, 0, 0));
    for (int partition = 0; partition < owners.length; partition++) {
      for (Summary block : summaries.get(partition)) {
        if (block.share().features() != features) {
          throw columns.sizesDiffer(block.share().features(), features);
        }
        shares[owners[partition]] = shares[owners[partition]].plus(block.share());
      }
    }
    Trainer<?> trainer =
        planner.plan(
            features, 1 + all.stream().mapToInt(Summary::largestClass).max().orElseThrow());
    checkLimits(features, trainer.outputs(), shares);
    long largest =
        summaries.stream()
            .mapToLong(p -> p.stream().mapToLong(Summary::bytes).sum())
            .max()
            .orElseThrow();
    return body(
        name, trainer, new MemoryPlan(List.of(shares), largest, trainer.outputs(), memoryLimit));
  }

  private static void checkLimits(int features, int outputs, Share[] shares) {
    if ((features + 1L) * outputs > DoubleBlocks.MAX_LENGTH || outputs > Fit.MAX_OUTPUTS) {
      throw new IllegalArgumentException(
          "Cannot fit %d features for %d classes or centres: a model has at most %d coefficients, and %d classes or centres."
              .formatted(features, outputs, DoubleBlocks.MAX_LENGTH, Fit.MAX_OUTPUTS));
    }
    if (Arrays.stream(shares).anyMatch(share -> share.rows() > Share.MAX_ROWS)) {
      throw new IllegalArgumentException(
          "Cannot fit: a rank takes at most " + Share.MAX_ROWS + " rows. Use more ranks.");
    }
  }

  private static RankBody<SampleBlock> body(String name, Trainer<?> trainer, MemoryPlan memory) {
    return rank -> {
      Communicator comm = rank.communicator();
      SampleMemory memoryOfRank = SampleMemory.of(rank.backend());
      memory.check(comm, memoryOfRank);
      Share share = memory.shares().get(comm.rank());
      long start = System.nanoTime();
      try (Samples samples = memoryOfRank.allocate(share, comm, rank.threads())) {
        samples.load(rank.pieces());
        rank.meter().add(Phase.UPLOAD, start, memoryOfRank.uploadedBytes(share));
        return trainer
            .train(new Training(name, comm, samples, rank.threads(), rank.meter(), rank.log()))
            .map(Trainer.Result::arrays)
            .orElse(List.of())
            .stream()
            .map(DoubleBlocks::encode)
            .iterator();
      }
    };
  }
}
