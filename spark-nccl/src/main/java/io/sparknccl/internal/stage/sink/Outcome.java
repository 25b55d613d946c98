package io.sparknccl.internal.stage.sink;

import io.sparknccl.CallMetrics;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.stage.storage.ExecutorLocation;
import io.sparknccl.internal.stage.storage.Jobs;
import io.sparknccl.internal.stage.storage.Manifest;
import io.sparknccl.internal.stage.storage.PieceSummary;
import io.sparknccl.internal.stage.storage.Stored;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.jspecify.annotations.Nullable;

/**
 * What a barrier stage has left behind.
 *
 * @param stored each rank's blocks
 * @param checkpoint a copy of them, where Spark has a checkpoint directory
 * @param places where each rank ran
 * @param slices the partitions that have the blocks: one for each rank, unless the sink is sliced
 * @param onDriver rank 0's blocks if they were small enough to send, and otherwise none
 */
public record Outcome(
    RDD<byte[]> stored,
    @Nullable Checkpoint checkpoint,
    List<ExecutorLocation> places,
    List<Slices.Slice> slices,
    List<byte[]> onDriver,
    CallMetrics metrics) {
  /**
   * Makes a rank's task result: a manifest of the blocks that it sends, and then those blocks.
   *
   * @param driverBytes above 0 if rank 0 has the whole result, which it sends if that is smaller
   */
  public static ScalaBridge.PartitionFunction<byte[], byte[]> report(
      long driverBytes, @Nullable Checkpoint checkpoint) {
    return blocks -> {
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
    };
  }

  /**
   * Moves rank 0's blocks, of which there are some, to the driver. Returns nothing if they are
   * lost.
   */
  public Optional<Outcome> fetch() {
    try {
      if (!onDriver.isEmpty()) {
        return Optional.of(this);
      }
      return new Stored<>(stored.id(), byte[].class)
          .read(0)
          .map(
              blocks -> {
                List<byte[]> all = new ArrayList<>();
                blocks.forEachRemaining(all::add);
                return new Outcome(stored, checkpoint, places, slices, all, metrics);
              });
    } finally {
      free();
    }
  }

  /** Frees what the executors and the checkpoint directory hold. */
  public void free() {
    Jobs.free(stored);
    Optional.ofNullable(checkpoint).ifPresent(Checkpoint::delete);
  }

  /** Reads all ranks' task results. */
  public static Outcome read(
      RDD<byte[]> stored,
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
    return new Outcome(stored, checkpoint, places, slices, onDriver, metrics.apply(places));
  }
}
