package io.sparknccl.internal.stage.sink;

import io.sparknccl.CallMetrics;
import io.sparknccl.internal.stage.storage.ExecutorLocation;
import io.sparknccl.internal.stage.storage.Jobs;
import io.sparknccl.internal.stage.storage.Stored;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.spark.rdd.RDD;
import org.jspecify.annotations.Nullable;

/**
 * What a stage of ranks has left behind.
 *
 * @param stored each rank's blocks
 * @param checkpoint a copy of them, where Spark has a checkpoint directory
 * @param places where each rank ran
 * @param slices the partitions that have the blocks: one for each rank, unless the sink is sliced
 * @param onDriver the blocks that the sink has brought to the driver
 */
public record Outcome(
    RDD<byte[]> stored,
    @Nullable Checkpoint checkpoint,
    List<ExecutorLocation> places,
    List<Slices.Slice> slices,
    List<byte[]> onDriver,
    CallMetrics metrics) {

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
}
