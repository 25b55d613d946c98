package io.sparknccl.internal.stage.sink;

import io.sparknccl.CallMetrics;
import io.sparknccl.internal.rows.BlockWriter;
import io.sparknccl.internal.stage.storage.ExecutorLocation;
import io.sparknccl.internal.stage.storage.Manifest;
import io.sparknccl.internal.stage.storage.PieceSummary;
import io.sparknccl.internal.stage.storage.Stored;
import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.jspecify.annotations.Nullable;

/**
 * A result in many partitions, so that Spark reads it on all cores. A rank stores its blocks as
 * further partitions of its stage's RDD, and its own partition has only their manifest.
 */
public final class Slices implements Sink {
  private static final long serialVersionUID = 1;

  /** The first slices have one block each. After every so many, they take one more. */
  private static final int SLICES_OF_A_SIZE = 8;

  private static final int MOST_BLOCKS = 32;

  private final int ranks;

  private int rddId = -1;

  /** A partition of a result, by its number in the RDD that holds it. */
  public record Slice(int partition, ExecutorLocation place) implements Serializable {}

  public Slices(int ranks) {
    this.ranks = ranks;
  }

  @Override
  public boolean isLasting() {
    return true;
  }

  @Override
  public void belongTo(RDD<?> stage) {
    rddId = stage.id();
  }

  @Override
  public Iterator<byte[]> store(Iterator<byte[]> blocks) {
    List<PieceSummary.Size> sizes = new ArrayList<>();
    while (blocks.hasNext()) {
      long room =
          (long) BlockWriter.TARGET_BYTES
                  * Math.min(MOST_BLOCKS, 1 + sizes.size() / SLICES_OF_A_SIZE)
              - BlockWriter.TARGET_BYTES / 2;
      long[] bytes = {0};
      // Spark pulls the blocks, and spills them if it has no memory for them.
      stored()
          .write(
              partition(TaskContext.getPartitionId(), sizes.size()),
              new Iterator<>() {
                @Override
                public boolean hasNext() {
                  return bytes[0] < room && blocks.hasNext();
                }

                @Override
                public byte[] next() {
                  byte[] block = blocks.next();
                  bytes[0] += block.length;
                  return block;
                }
              });
      sizes.add(new PieceSummary.Size(bytes[0]));
    }
    return List.of(Manifest.here(sizes).encode()).iterator();
  }

  @Override
  public Iterator<byte[]> report(Iterator<byte[]> partition, @Nullable Checkpoint checkpoint)
      throws IOException {
    byte[] manifest = partition.next();
    if (checkpoint != null) {
      for (Slice slice : of(TaskContext.getPartitionId(), Manifest.decode(manifest))) {
        checkpoint.write(
            slice.partition(), List.of(stored().read(slice.partition()).orElseThrow()));
      }
    }
    return List.of(manifest).iterator();
  }

  @Override
  public Outcome read(
      RDD<byte[]> stage,
      @Nullable Checkpoint checkpoint,
      List<byte[]> results,
      Function<List<ExecutorLocation>, CallMetrics> metrics) {
    List<ExecutorLocation> places = new ArrayList<>();
    List<Slice> slices = new ArrayList<>();
    for (byte[] result : results) {
      Manifest<?> manifest = Manifest.decode(result);
      slices.addAll(of(places.size(), manifest));
      places.add(manifest.place());
    }
    return new Outcome(stage, checkpoint, places, slices, List.of(), metrics.apply(places));
  }

  private List<Slice> of(int rank, Manifest<?> manifest) {
    return IntStream.range(0, manifest.pieces().size())
        .mapToObj(i -> new Slice(partition(rank, i), manifest.place()))
        .toList();
  }

  private int partition(int rank, int index) {
    return ranks * (index + 1) + rank;
  }

  private Stored<byte[]> stored() {
    return new Stored<>(rddId, byte[].class);
  }
}
