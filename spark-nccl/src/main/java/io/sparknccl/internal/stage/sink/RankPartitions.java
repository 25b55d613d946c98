package io.sparknccl.internal.stage.sink;

import io.sparknccl.CallMetrics;
import io.sparknccl.internal.stage.storage.ExecutorLocation;
import io.sparknccl.internal.stage.storage.Manifest;
import io.sparknccl.internal.stage.storage.PieceSummary;
import io.sparknccl.internal.stage.storage.Stored;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.jspecify.annotations.Nullable;

/**
 * A result with one partition for each rank.
 *
 * @param driverBytes above 0 if rank 0 has the whole result, which comes back with its task if it
 *     is smaller
 */
public record RankPartitions(long driverBytes, boolean isLasting) implements Sink {
  /**
   * For blocks that the driver reads at once. Spark makes several copies of a task's result, so the
   * driver fetches larger ones itself.
   */
  public static Sink forDriver(DriverLimits limits) {
    return new RankPartitions(Math.min(16L << 20, limits.resultBytes() / 2), false);
  }

  /** Where only rank 0 has blocks, the other partitions are never read. */
  @Override
  public Iterator<byte[]> store(Iterator<byte[]> blocks) {
    return driverBytes == 0 ? Stored.padded(blocks) : blocks;
  }

  /** A manifest of the blocks that the rank sends, and then those blocks. */
  @Override
  public Iterator<byte[]> report(Iterator<byte[]> blocks, @Nullable Checkpoint checkpoint)
      throws IOException {
    List<byte[]> sent = new ArrayList<>();
    int rank = TaskContext.getPartitionId();
    long room = driverBytes;
    while (rank == 0 && room > 0 && blocks.hasNext()) {
      sent.add(blocks.next());
      room -= sent.get(sent.size() - 1).length;
    }
    if (room <= 0) {
      if (checkpoint != null) {
        checkpoint.write(rank, List.of(sent.iterator(), blocks));
      }
      sent.clear();
    }
    List<PieceSummary.Size> sizes =
        sent.stream().map(block -> new PieceSummary.Size(block.length)).toList();
    sent.add(0, Manifest.here(sizes).encode());
    return sent.iterator();
  }

  @Override
  public Outcome read(
      RDD<byte[]> stage,
      @Nullable Checkpoint checkpoint,
      List<byte[]> results,
      Function<List<ExecutorLocation>, CallMetrics> metrics) {
    List<ExecutorLocation> places = new ArrayList<>();
    List<byte[]> onDriver = new ArrayList<>();
    for (Iterator<byte[]> next = results.iterator(); next.hasNext(); ) {
      Manifest<?> manifest = Manifest.decode(next.next());
      places.add(manifest.place());
      manifest.pieces().forEach(size -> onDriver.add(next.next()));
    }
    List<Slices.Slice> slices =
        IntStream.range(0, places.size())
            .mapToObj(rank -> new Slices.Slice(rank, places.get(rank)))
            .toList();
    return new Outcome(stage, checkpoint, places, slices, onDriver, metrics.apply(places));
  }
}
