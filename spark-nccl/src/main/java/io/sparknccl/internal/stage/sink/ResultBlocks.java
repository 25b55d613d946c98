package io.sparknccl.internal.stage.sink;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.stage.storage.Stored;
import java.io.Serializable;
import java.util.Iterator;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The blocks that each rank has left, as any executor reads them. */
record ResultBlocks(Stored<byte[]> stored, @Nullable Checkpoint checkpoint, int ranks)
    implements Serializable {
  /** Call it on a task's thread. */
  Iterator<byte[]> read(int partition) {
    return stored
        .read(partition)
        .or(() -> checkpoint == null ? Optional.empty() : checkpoint.read(partition))
        .map(Stored::unpadded)
        .orElseThrow(
            () ->
                new CollectiveException(
                    "Cannot read rank %d's part of a collective's result: it was released, or its executor was lost. Run the collective again; with a checkpoint directory set, its result survives a loss."
                        .formatted(partition % ranks)));
  }
}
