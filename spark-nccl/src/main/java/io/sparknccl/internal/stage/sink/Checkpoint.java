package io.sparknccl.internal.stage.sink;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.rendezvous.Daemons;
import io.sparknccl.internal.rendezvous.Sockets;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.Serializable;
import java.lang.ref.Cleaner;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.util.SerializableConfiguration;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A copy of one result's blocks in Spark's checkpoint directory, which outlives any executor. Each
 * partition's file has its blocks, each after its length, and ends in -1, so one cut short is an
 * error. Only the application that wrote it reads it.
 */
public record Checkpoint(String folder, SerializableConfiguration conf) implements Serializable {
  private static final Logger LOG = LoggerFactory.getLogger(Checkpoint.class);

  /** Starts its thread only once a checkpoint is made. */
  private static final class Cleaning {
    static final Cleaner CLEANER =
        Cleaner.create(body -> Daemons.create("spark-nccl-checkpoints", body));

    private Cleaning() {}
  }

  /**
   * Returns null if Spark has no checkpoint directory. The copy goes once the RDD is unreachable.
   */
  public static @Nullable Checkpoint create(RDD<?> result) {
    SparkContext context = result.sparkContext();
    if (context.getCheckpointDir().isEmpty()) {
      return null;
    }
    Checkpoint checkpoint =
        new Checkpoint(
            context.getCheckpointDir().get() + "/spark-nccl-" + result.id(),
            new SerializableConfiguration(context.hadoopConfiguration()));
    Cleaning.CLEANER.register(result, checkpoint::delete);
    return checkpoint;
  }

  void write(int partition, List<Iterator<byte[]>> parts) throws IOException {
    try (DataOutputStream out = system().create(file(partition))) {
      for (Iterator<byte[]> blocks : parts) {
        while (blocks.hasNext()) {
          byte[] block = blocks.next();
          out.writeInt(block.length);
          out.write(block);
        }
      }
      out.writeInt(-1);
    }
  }

  /** Returns a partition's blocks, or nothing if they were deleted. Call it on a task's thread. */
  Optional<Iterator<byte[]>> read(int partition) {
    try {
      DataInputStream in = system().open(file(partition));
      TaskContext.get()
          .addTaskCompletionListener(
              (org.apache.spark.util.TaskCompletionListener) task -> Sockets.closeQuietly(in));
      return Optional.of(
          Stream.generate(() -> next(in))
              .takeWhile(Optional::isPresent)
              .map(Optional::get)
              .iterator());
    } catch (FileNotFoundException e) {
      return Optional.empty();
    } catch (IOException e) {
      throw unreadable(e);
    }
  }

  public void delete() {
    try {
      system().delete(new Path(folder), true);
    } catch (IOException e) {
      LOG.warn("Cannot delete {}: {}", folder, e.toString());
    }
  }

  private Optional<byte[]> next(DataInputStream in) {
    try {
      int length = in.readInt();
      if (length == -1) {
        return Optional.empty();
      }
      byte[] block = new byte[length];
      in.readFully(block);
      return Optional.of(block);
    } catch (IOException e) {
      throw unreadable(e);
    }
  }

  private CollectiveException unreadable(IOException cause) {
    return new CollectiveException(
        "Cannot read a collective's result from " + folder + ": " + cause, cause);
  }

  private Path file(int partition) {
    return new Path(folder, "part-" + partition);
  }

  private FileSystem system() throws IOException {
    return new Path(folder).getFileSystem(conf.value());
  }
}
