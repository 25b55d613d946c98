package io.sparknccl.internal.stage.storage;

import io.sparknccl.internal.shims.ScalaBridge;
import java.io.Serializable;
import java.nio.ByteBuffer;
import java.util.List;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.serializer.SerializerInstance;

/** What a task tells the driver about the partition that it stored. */
public record Manifest<S extends PieceSummary>(
    ExecutorLocation place, int stageAttempt, List<S> pieces) implements Serializable {
  /** Call it on a task's thread. */
  public static <S extends PieceSummary> Manifest<S> here(List<S> pieces) {
    return new Manifest<>(ExecutorLocation.here(), TaskContext.get().stageAttemptNumber(), pieces);
  }

  public long bytes() {
    return pieces.stream().mapToLong(PieceSummary::bytes).sum();
  }

  /** Task results go through spark.serializer, and Kryo handles no records. */
  public byte[] encode() {
    return JavaUtils.bufferToArray(serializer().serialize(this, ScalaBridge.tag(Object.class)));
  }

  @SuppressWarnings("unchecked")
  public static <S extends PieceSummary> Manifest<S> decode(byte[] bytes) {
    ClassLoader loader = Manifest.class.getClassLoader();
    return (Manifest<S>)
        serializer().deserialize(ByteBuffer.wrap(bytes), loader, ScalaBridge.tag(Object.class));
  }

  private static SerializerInstance serializer() {
    return SparkEnv.get().closureSerializer().newInstance();
  }
}
