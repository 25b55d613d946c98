package io.sparknccl.internal.stage.storage;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.TaskContext;

/**
 * What a task tells the driver about the partition that it stored.
 *
 * @param labels for each stored piece, a few numbers, of which the first is its size in bytes
 */
public record Manifest(ExecutorLocation place, int stageAttempt, List<long[]> labels)
    implements Serializable {
  /** Call it on a task's thread. */
  public static Manifest here(List<long[]> labels) {
    return new Manifest(ExecutorLocation.here(), TaskContext.get().stageAttemptNumber(), labels);
  }

  public long bytes() {
    return labels.stream().mapToLong(label -> label[0]).sum();
  }

  /** Task results go through spark.serializer, and Kryo handles no records. */
  public byte[] encode() throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    DataOutputStream out = new DataOutputStream(bytes);
    out.writeUTF(place.executor());
    out.writeUTF(place.host());
    out.writeInt(stageAttempt);
    out.writeInt(labels.size());
    for (long[] label : labels) {
      out.writeInt(label.length);
      for (long number : label) {
        out.writeLong(number);
      }
    }
    return bytes.toByteArray();
  }

  public static Manifest decode(byte[] bytes) {
    try (DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes))) {
      ExecutorLocation place = new ExecutorLocation(in.readUTF(), in.readUTF());
      int stageAttempt = in.readInt();
      List<long[]> labels = new ArrayList<>();
      for (int left = in.readInt(); left > 0; left--) {
        long[] label = new long[in.readInt()];
        for (int i = 0; i < label.length; i++) {
          label[i] = in.readLong();
        }
        labels.add(label);
      }
      return new Manifest(place, stageAttempt, labels);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
