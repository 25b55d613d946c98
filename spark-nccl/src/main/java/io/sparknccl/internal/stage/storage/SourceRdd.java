package io.sparknccl.internal.stage.storage;

import io.sparknccl.internal.shims.ScalaBridge;
import java.io.Serializable;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.spark.Dependency;
import org.apache.spark.InterruptibleIterator;
import org.apache.spark.Partition;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.jspecify.annotations.Nullable;
import scala.collection.immutable.Seq;

/**
 * An RDD that declares no dependency. As a barrier stage's input it hides unions and coalesces,
 * which would make the stage illegal. As a result it hides the barrier stage, which would break
 * show, limit and union, and keeps a lost block from rerunning one rank alone.
 */
@SuppressWarnings({"rawtypes", "unchecked"}) // Scala's generic bridges.
public final class SourceRdd<T> extends RDD<T> {
  private static final long serialVersionUID = 1;

  /** Computes a partition, on an executor. */
  public interface Reader<T> extends Serializable {
    Iterator<T> read(int partition);
  }

  private final Reader<T> reader;
  private final transient List<Optional<ExecutorLocation>> places;

  /** Spark frees an RDD's blocks once the driver cannot reach the RDD. */
  @SuppressWarnings("UnusedVariable")
  private final transient @Nullable RDD<?> keptAlive;

  /**
   * @param places where each partition would best run
   */
  public SourceRdd(
      SparkContext context,
      Class<T> type,
      List<Optional<ExecutorLocation>> places,
      Reader<T> reader,
      @Nullable RDD<?> keptAlive) {
    // The constructor that takes no parent has a Seq in its signature.
    super(context.emptyRDD(ScalaBridge.tag(type)), ScalaBridge.tag(type));
    this.places = places;
    this.reader = reader;
    this.keptAlive = keptAlive;
  }

  // These two return immutable.Seq, which gives them the signatures of both Scala versions.
  @Override
  public Seq<Dependency<?>> getDependencies() {
    return ScalaBridge.list(List.of());
  }

  @Override
  public Seq<String> getPreferredLocations(Partition partition) {
    return ScalaBridge.list(
        places.get(partition.index()).map(ExecutorLocation::taskLocation).stream().toList());
  }

  @Override
  public Partition[] getPartitions() {
    return IntStream.range(0, places.size()).mapToObj(Index::new).toArray(Partition[]::new);
  }

  @Override
  public scala.collection.Iterator<T> compute(Partition partition, TaskContext task) {
    return new InterruptibleIterator<>(task, ScalaBridge.toScala(reader.read(partition.index())));
  }

  private record Index(int index) implements Partition {}
}
