package io.sparknccl.internal.stage.driver;

import static java.util.Objects.requireNonNull;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.FailureException;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rows.InvalidRowException;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.stage.source.PackedInput;
import io.sparknccl.internal.stage.storage.Jobs;
import io.sparknccl.internal.stage.storage.Manifest;
import io.sparknccl.internal.stage.storage.PieceSummary;
import io.sparknccl.internal.stage.storage.Stored;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import org.apache.spark.Dependency;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;

/** The ordinary stage that packs a call's input on every core. */
final class Pack {
  private final SparkContext context;
  private final Cluster cluster;
  private final TaskProfiles profiles;
  private final List<String> executors;
  private final boolean keepsGpu;

  /** Make it before the input is planned, since adaptive execution runs its shuffles then. */
  Pack(SparkContext context, Cluster cluster, TaskProfiles profiles, boolean keepsGpu) {
    this.keepsGpu = keepsGpu;
    this.context = context;
    this.cluster = cluster;
    this.profiles = profiles;
    this.executors = cluster.executorIds();
  }

  /** Runs a step in which Spark works on the input, on this thread. */
  <T> T reading(Supplier<T> step) throws AttemptFailure {
    try {
      return step.get();
    } catch (Exception e) {
      throw unreadable(e);
    }
  }

  /** Stores the pieces. The caller frees them, however this ends. */
  <T, S extends PieceSummary> PackedInput<T, S> run(
      String call, RDD<T> pieces, Class<T> type, PieceSummary.Maker<T, S> maker)
      throws AttemptFailure {
    long start = System.nanoTime();
    Stored<T> stored = new Stored<>(pieces.id(), type);
    String description = Jobs.describe(context, call + ": pack");
    Future<List<byte[]>> job =
        reading(
            () ->
                Jobs.store(
                    pieces,
                    summarizer(maker, stored),
                    keepsGpu ? null : profiles.forPack(pieces),
                    Map.of(Jobs.DESCRIPTION, description)));
    try {
      List<Manifest<S>> manifests = job.get().stream().map(Manifest::<S>decode).toList();
      checkUndisturbed(pieces, manifests);
      return new PackedInput<>(maker, stored, manifests, System.nanoTime() - start);
    } catch (InterruptedException e) {
      job.cancel(true);
      throw Jobs.interrupted(e);
    } catch (ExecutionException e) {
      Throwable cause = requireNonNull(e.getCause());
      if (cause.getCause() instanceof InvalidRowException invalid) {
        throw new IllegalArgumentException(invalid.getMessage(), cause);
      }
      if (cause.getCause() instanceof FailureException refusal
          && refusal.kind() == Failure.Kind.REFUSED) {
        throw new CollectiveException(refusal.getMessage(), cause);
      }
      throw unreadable(cause);
    }
  }

  private AttemptFailure unreadable(Throwable cause) {
    CollectiveException report = Jobs.unreadable(cause);
    boolean stopped = cause instanceof InterruptedException || Jobs.isCancellation(cause);
    return new AttemptFailure(report, !stopped && !cluster.lostOf(executors).isEmpty());
  }

  /**
   * Spark makes a lost part of a shuffle again. If the shuffle is not deterministic, partitions
   * that were read before and after that can share rows, or both miss some.
   */
  private void checkUndisturbed(RDD<?> pieces, List<? extends Manifest<?>> manifests)
      throws AttemptFailure {
    List<String> lost = cluster.lostOf(executors);
    boolean repeated = manifests.stream().anyMatch(manifest -> manifest.stageAttempt() > 0);
    if ((repeated || !lost.isEmpty()) && hasShuffle(pieces, new HashSet<>())) {
      String what = lost.isEmpty() ? "part of a shuffle" : "executor " + Messages.list(lost);
      throw new AttemptFailure(
          new CollectiveException("Cannot read the input: " + what + " was lost meanwhile."), true);
    }
  }

  private static boolean hasShuffle(RDD<?> rdd, Set<Integer> seen) {
    return seen.add(rdd.id())
        && ScalaBridge.callForSeq(rdd, "dependencies", Dependency.class).stream()
            .anyMatch(d -> d instanceof ShuffleDependency || hasShuffle(d.rdd(), seen));
  }

  private static <T, S extends PieceSummary> ScalaBridge.PartitionFunction<T, byte[]> summarizer(
      PieceSummary.Maker<T, S> maker, Stored<T> stored) {
    return pieces -> {
      List<S> summaries = new ArrayList<>();
      boolean crowdsHeap = false;
      while (pieces.hasNext()) {
        T piece = pieces.next();
        summaries.add(maker.summarize(piece, summaries.size()));
        crowdsHeap |= maker.crowdsHeap(piece);
      }
      if (crowdsHeap) {
        stored.moveToDisk(TaskContext.getPartitionId());
      } else {
        stored.prepareToSend(TaskContext.getPartitionId());
      }
      return List.of(Manifest.here(summaries).encode()).iterator();
    };
  }
}
