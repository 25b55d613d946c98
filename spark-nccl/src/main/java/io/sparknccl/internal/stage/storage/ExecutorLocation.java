package io.sparknccl.internal.stage.storage;

import java.io.Serializable;
import org.apache.spark.SparkEnv;
import org.apache.spark.storage.BlockManagerId;

/** An executor. */
public record ExecutorLocation(String executor, String host) implements Serializable {
  public static ExecutorLocation here() {
    BlockManagerId id = SparkEnv.get().blockManager().blockManagerId();
    return new ExecutorLocation(id.executorId(), id.host());
  }

  /** Spark's spelling of a preference for one executor. */
  public String taskLocation() {
    return "executor_" + host + "_" + executor;
  }
}
