package io.sparknccl.internal.ml;

import io.sparknccl.Communicator;
import io.sparknccl.Phase;
import io.sparknccl.internal.cuda.CudfMemory;
import io.sparknccl.internal.ml.algorithms.Trainer;
import io.sparknccl.internal.ml.algorithms.Training;
import io.sparknccl.internal.ml.cpu.CpuSamples;
import io.sparknccl.internal.ml.data.SampleBlock;
import io.sparknccl.internal.ml.data.Samples;
import io.sparknccl.internal.ml.data.Share;
import io.sparknccl.internal.ml.data.TrainingColumns;
import io.sparknccl.internal.ml.gpu.GpuSamples;
import io.sparknccl.internal.nccl.GpuStack;
import io.sparknccl.internal.rows.DoubleBlocks;
import io.sparknccl.internal.stage.executor.Program;
import java.util.Arrays;
import java.util.List;

/** Loads each rank's rows into its back end's memory, once, and runs a trainer on them. */
final class FitProgram implements Program<SampleBlock> {
  private static final long serialVersionUID = 1;

  private final String name;
  private final TrainingColumns columns;
  private final long memoryLimit;
  private final transient Fit.Planner<?> planner;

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

  /** The bytes, the four numbers of the share, and the largest class. */
  @Override
  public long[] label(SampleBlock block, int index) {
    Share share = block.share();
    double largest = 0;
    for (int row = 0; columns.classLabels() && row < block.rows(); row++) {
      largest = Math.max(largest, block.labels()[row]);
    }
    return new long[] {
      share.bytes(),
      share.features(),
      share.denseRows(),
      share.sparseRows(),
      share.stored(),
      (long) largest
    };
  }

  @Override
  public RankBody<SampleBlock> plan(List<List<long[]>> labels, int[] owners, int ranks) {
    List<long[]> all = labels.stream().flatMap(List::stream).toList();
    if (all.isEmpty()) {
      throw new IllegalArgumentException(
          "Cannot fit: the input has no rows"
              + (columns.weight() == null ? "." : " whose weight is above 0."));
    }
    int features = (int) all.get(0)[1];
    Share[] shares = new Share[ranks];
    Arrays.fill(shares, new Share(features, 0, 0, 0));
    for (int partition = 0; partition < owners.length; partition++) {
      for (long[] label : labels.get(partition)) {
        if (label[1] != features) {
          throw columns.sizesDiffer(label[1], features);
        }
        shares[owners[partition]] =
            shares[owners[partition]].plus(new Share(features, label[2], label[3], label[4]));
      }
    }
    Trainer trainer =
        planner.plan(
            features, 1 + (int) all.stream().mapToLong(label -> label[5]).max().orElseThrow());
    checkLimits(features, trainer.outputs(), shares);
    long largest =
        labels.stream()
            .mapToLong(p -> p.stream().mapToLong(label -> label[0]).sum())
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

  private static RankBody<SampleBlock> body(String name, Trainer trainer, MemoryPlan memory) {
    return rank -> {
      Communicator comm = rank.communicator();
      boolean gpu = comm.backend().equals(GpuStack.NAME);
      memory.check(comm, gpu ? CudfMemory.available() : CpuSamples.capacity());
      Share share = memory.shares().get(comm.rank());
      long start = System.nanoTime();
      try (Samples samples =
          gpu
              ? new GpuSamples(share, comm, rank.threads())
              : new CpuSamples(share, rank.threads(), comm::checkHealth)) {
        samples.load(rank.pieces());
        rank.meter().add(Phase.UPLOAD, start, gpu ? share.bytes() : 0);
        return trainer
            .train(new Training(name, comm, samples, rank.threads(), rank.meter(), rank.log()))
            .orElse(List.of())
            .stream()
            .map(DoubleBlocks::encode)
            .iterator();
      }
    };
  }
}
