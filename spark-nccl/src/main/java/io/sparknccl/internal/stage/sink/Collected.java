package io.sparknccl.internal.stage.sink;

import io.sparknccl.CallMetrics;
import io.sparknccl.CollectiveException;
import io.sparknccl.internal.stage.storage.ExecutorLocation;
import io.sparknccl.internal.stage.storage.Jobs;
import io.sparknccl.internal.stage.storage.Manifest;
import io.sparknccl.internal.stage.storage.PieceSummary;
import io.sparknccl.internal.stage.storage.Stored;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.Function;
import org.apache.spark.rdd.RDD;
import org.jspecify.annotations.Nullable;

/**
 * Brings all ranks' blocks to the driver. Small results come with their tasks. The driver fetches
 * the others, once it knows that it has room for all.
 */
public record Collected(DriverLimits limits, int ranks) implements Sink {
  private static final long MOST_SENT_BYTES = 1 << 20;

  @Override
  public boolean isLasting() {
    return false;
  }

  @Override
  public Iterator<byte[]> store(Iterator<byte[]> blocks) {
    return Stored.padded(blocks);
  }

  /** A manifest of all the rank's blocks, and then those blocks if they are small. */
  @Override
  public Iterator<byte[]> report(Iterator<byte[]> partition, @Nullable Checkpoint checkpoint) {
    List<byte[]> blocks = new ArrayList<>();
    partition.forEachRemaining(blocks::add);
    Manifest<?> manifest =
        Manifest.here(blocks.stream().map(block -> new PieceSummary.Size(block.length)).toList());
    if (!isSent(manifest)) {
      blocks.clear();
    }
    blocks.add(0, manifest.encode());
    return blocks.iterator();
  }

  @Override
  public Outcome read(
      RDD<byte[]> stage,
      @Nullable Checkpoint checkpoint,
      List<byte[]> results,
      Function<List<ExecutorLocation>, CallMetrics> metrics) {
    try {
      List<Manifest<?>> manifests = new ArrayList<>();
      List<byte[]> sent = new ArrayList<>();
      for (Iterator<byte[]> next = results.iterator(); next.hasNext(); ) {
        Manifest<?> manifest = Manifest.decode(next.next());
        manifests.add(manifest);
        if (isSent(manifest)) {
          manifest.pieces().forEach(size -> sent.add(next.next()));
        }
      }
      limits.check(
          "return what the ranks made", manifests.stream().mapToLong(Manifest::bytes).sum(), ranks);
      List<byte[]> blocks = new ArrayList<>();
      Iterator<byte[]> next = sent.iterator();
      for (int rank = 0; rank < ranks; rank++) {
        if (isSent(manifests.get(rank))) {
          manifests.get(rank).pieces().forEach(size -> blocks.add(next.next()));
        } else {
          fetch(stage, rank).forEachRemaining(blocks::add);
        }
      }
      List<ExecutorLocation> places = manifests.stream().map(Manifest::place).toList();
      return new Outcome(stage, null, places, List.of(), blocks, metrics.apply(places));
    } finally {
      Jobs.free(stage);
    }
  }

  private boolean isSent(Manifest<?> manifest) {
    return manifest.bytes() <= Math.min(MOST_SENT_BYTES, limits.resultBytes() / 2) / ranks;
  }

  private static Iterator<byte[]> fetch(RDD<byte[]> stage, int rank) {
    return new Stored<>(stage.id(), byte[].class)
        .read(rank)
        .orElseThrow(
            () ->
                new CollectiveException(
                    "Cannot fetch the result: rank " + rank + "'s executor was lost."));
  }
}
