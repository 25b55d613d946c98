package io.sparknccl.internal.stage.storage;

import io.sparknccl.internal.shims.ScalaBridge;
import java.io.Serializable;
import java.util.Iterator;
import java.util.Optional;
import org.apache.spark.SparkEnv;
import org.apache.spark.storage.BlockResult;
import org.apache.spark.storage.RDDBlockId;

/** A persisted RDD's partitions, read from wherever they are and never recomputed. */
public record Stored<T>(int rddId, Class<T> type) implements Serializable {
  /** Returns a partition's pieces, or nothing if it is lost. Call it on a task's thread. */
  @SuppressWarnings("unchecked")
  public Optional<Iterator<T>> read(int partition) {
    scala.Option<BlockResult> block =
        SparkEnv.get().blockManager().get(new RDDBlockId(rddId, partition), ScalaBridge.tag(type));
    return block.isEmpty()
        ? Optional.empty()
        : Optional.of((Iterator<T>) ScalaBridge.toJava(block.get().data()));
  }
}
