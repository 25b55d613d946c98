package io.sparknccl.internal.stage.sink;

import io.sparknccl.CallMetrics;
import io.sparknccl.internal.stage.storage.ExecutorLocation;
import java.io.IOException;
import java.io.Serializable;
import java.util.Iterator;
import java.util.List;
import java.util.function.Function;
import org.apache.spark.rdd.RDD;
import org.jspecify.annotations.Nullable;

/** Where the ranks' blocks go, and how the driver learns of them. It serves one stage at a time. */
public interface Sink extends Serializable {
  /** Runs on the driver before the job starts. The stage's function already holds this object. */
  default void belongTo(RDD<?> stage) {}

  /** Takes a rank's blocks, on its task's thread, and returns its partition of the stage. */
  Iterator<byte[]> store(Iterator<byte[]> blocks);

  /** Makes a rank's task result from that partition. */
  Iterator<byte[]> report(Iterator<byte[]> partition, @Nullable Checkpoint checkpoint)
      throws IOException;

  /** Reads all ranks' task results. */
  Outcome read(
      RDD<byte[]> stage,
      @Nullable Checkpoint checkpoint,
      List<byte[]> results,
      Function<List<ExecutorLocation>, CallMetrics> metrics);

  /** Whether the blocks are read after the call, and so are worth a checkpoint. */
  boolean isLasting();
}
