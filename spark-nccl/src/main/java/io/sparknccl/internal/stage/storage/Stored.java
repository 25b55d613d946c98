package io.sparknccl.internal.stage.storage;

import io.sparknccl.internal.rows.Heap;
import io.sparknccl.internal.rows.Iterators;
import io.sparknccl.internal.shims.ScalaBridge;
import java.io.Serializable;
import java.nio.channels.Channels;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import org.apache.spark.InterruptibleIterator;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.storage.BlockManager;
import org.apache.spark.storage.BlockResult;
import org.apache.spark.storage.RDDBlockId;
import org.apache.spark.storage.StorageLevel;
import org.apache.spark.storage.memory.MemoryStore;
import org.apache.spark.util.TaskCompletionListener;
import scala.runtime.BoxedUnit;

/** A persisted RDD's partitions, read from wherever they are and never recomputed. */
public record Stored<T>(int rddId, Class<T> type) implements Serializable {
  /**
   * Returns a partition's pieces, or nothing if it is lost. Outside a task, read all of them, which
   * releases the block.
   */
  @SuppressWarnings("unchecked")
  public Optional<Iterator<T>> read(int partition) {
    scala.Option<BlockResult> block =
        SparkEnv.get().blockManager().get(new RDDBlockId(rddId, partition), ScalaBridge.tag(type));
    return block.isEmpty()
        ? Optional.empty()
        : Optional.of((Iterator<T>) ScalaBridge.toJava(block.get().data()));
  }

  /** If a partition is on this heap, keeps it there until the task ends, and returns true. */
  public boolean pin(int partition) {
    BlockManager blocks = SparkEnv.get().blockManager();
    RDDBlockId id = new RDDBlockId(rddId, partition);
    if (blocks.blockInfoManager().lockForReading(id, false).isEmpty()) {
      return false;
    }
    TaskContext.get()
        .addTaskCompletionListener(
            (TaskCompletionListener) ended -> blocks.releaseLock(id, scala.Option.empty()));
    return blocks.memoryStore().contains(id);
  }

  /** Stores a partition on this executor, free to spill. Call it on a task's thread. */
  public void write(int partition, Iterator<T> pieces) {
    write(partition, pieces, StorageLevel.MEMORY_AND_DISK());
    prepareToSend(partition);
  }

  /**
   * Gives a large partition on an executor's heap a copy on disk. Spark sends that copy, where it
   * would otherwise make a second one on the heap, and not count it.
   */
  public void prepareToSend(int partition) {
    BlockManager blocks = SparkEnv.get().blockManager();
    RDDBlockId id = new RDDBlockId(rddId, partition);
    // The lock keeps readers from a file that is half written.
    if (Heap.isDrivers() || blocks.blockInfoManager().lockForWriting(id, false).isEmpty()) {
      return;
    }
    try {
      MemoryStore memory = blocks.memoryStore();
      if (memory.contains(id)
          && memory.getSize(id) > Heap.usable() / 8
          && !blocks.diskStore().contains(id)) {
        copyToDisk(blocks, id);
      }
    } finally {
      blocks.releaseLock(id, scala.Option.empty());
    }
  }

  @SuppressWarnings("unchecked")
  private void copyToDisk(BlockManager blocks, RDDBlockId id) {
    scala.collection.Iterator<T> pieces =
        untilKilled((scala.collection.Iterator<T>) blocks.memoryStore().getValues(id).get());
    blocks
        .diskStore()
        .put(
            id,
            file -> {
              blocks
                  .serializerManager()
                  .dataSerializeStream(
                      id, Channels.newOutputStream(file), pieces, ScalaBridge.tag(type));
              return BoxedUnit.UNIT;
            });
  }

  private scala.collection.Iterator<T> untilKilled(scala.collection.Iterator<T> pieces) {
    return new InterruptibleIterator<>(TaskContext.get(), pieces);
  }

  /** Takes a partition that this task has stored off the heap. */
  public void moveToDisk(int partition) {
    BlockManager blocks = SparkEnv.get().blockManager();
    RDDBlockId id = new RDDBlockId(rddId, partition);
    // Another attempt of the task may move it first.
    Optional<Iterator<T>> held =
        blocks.memoryStore().contains(id) ? read(partition) : Optional.empty();
    if (held.isPresent()) {
      List<T> pieces = new ArrayList<>();
      held.get().forEachRemaining(pieces::add);
      blocks.removeBlock(id, true);
      write(partition, pieces.iterator(), StorageLevel.DISK_ONLY());
    }
  }

  private void write(int partition, Iterator<T> pieces, StorageLevel level) {
    SparkEnv.get()
        .blockManager()
        .putIterator(
            new RDDBlockId(rddId, partition),
            untilKilled(ScalaBridge.toScala(pieces)),
            level,
            true,
            ScalaBridge.tag(type));
  }

  /**
   * Returns blocks to store, with one of no bytes in place of none. Under Kryo an empty partition
   * has no bytes at all, and Spark then tells another executor that it is missing.
   */
  public static Iterator<byte[]> padded(Iterator<byte[]> blocks) {
    return blocks.hasNext() ? blocks : List.of(new byte[0]).iterator();
  }

  /** Undoes {@link #padded}. */
  public static Iterator<byte[]> unpadded(Iterator<byte[]> blocks) {
    return Iterators.flatMap(
        blocks,
        block -> block.length == 0 ? Collections.emptyIterator() : List.of(block).iterator());
  }
}
