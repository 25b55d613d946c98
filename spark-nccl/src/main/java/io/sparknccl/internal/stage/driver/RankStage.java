package io.sparknccl.internal.stage.driver;

import io.sparknccl.internal.rendezvous.Member;
import io.sparknccl.internal.rendezvous.RendezvousServer;
import io.sparknccl.internal.rendezvous.Round;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.stage.executor.BackendProvider;
import io.sparknccl.internal.stage.executor.GroupSpec;
import io.sparknccl.internal.stage.executor.MetricsCollector;
import io.sparknccl.internal.stage.executor.RankTask;
import io.sparknccl.internal.stage.executor.RankWork;
import io.sparknccl.internal.stage.executor.TaskCopies;
import io.sparknccl.internal.stage.executor.UniqueIds;
import io.sparknccl.internal.stage.sink.Checkpoint;
import io.sparknccl.internal.stage.sink.Outcome;
import io.sparknccl.internal.stage.sink.Sink;
import io.sparknccl.internal.stage.storage.ExecutorLocation;
import io.sparknccl.internal.stage.storage.Jobs;
import io.sparknccl.internal.stage.storage.SourceRdd;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs a group's stages of ranks. They are barrier stages, except under dynamic allocation, where
 * Spark allows none and the round alone holds an ordinary stage's tasks together. Use it under the
 * context's call lock.
 */
final class RankStage {
  private static final Logger LOG = LoggerFactory.getLogger(Group.class);
  private static final Logger PROGRESS = LoggerFactory.getLogger("io.sparknccl.progress");

  /** Session settings that decide which classes a rank's rows have, and how they print. */
  private static final List<String> ROW_SETTINGS =
      List.of("spark.sql.datetime.java8API.enabled", "spark.sql.session.timeZone");

  private final SparkSession spark;
  private final SparkContext context;
  private final Cluster cluster;
  private final RendezvousServer server;
  private final GroupSpec spec;
  private final Runnable checkOpen;
  private List<ExecutorLocation> warm = List.of();

  /**
   * What a stage is for.
   *
   * @param profile of its tasks; null for the default
   * @param cores that a rank may use even if its task has fewer, or 0
   */
  record Call(String name, @Nullable ResourceProfile profile, int cores, Sink sink) {}

  RankStage(
      SparkSession spark,
      Cluster cluster,
      RendezvousServer server,
      GroupSpec spec,
      Runnable checkOpen) {
    this.spark = spark;
    this.context = spark.sparkContext();
    this.cluster = cluster;
    this.server = server;
    this.spec = spec;
    this.checkOpen = checkOpen;
  }

  /** Where each rank holds a communicator, or an empty list. */
  List<ExecutorLocation> warm() {
    return warm;
  }

  /**
   * @throws SourceDeclined if the ranks did
   */
  Outcome run(Call call, Assignment assignment, RankWork work, MetricsCollector collector)
      throws AttemptFailure {
    long start = System.nanoTime();
    Duration timeout = spec.settings().timeout();
    while (true) {
      List<Optional<ExecutorLocation>> homes = homes(assignment);
      checkOpen.run();
      Round round = server.open(spec.ranks(), timeout, spec.backend().rosterCheck());
      try {
        return launch(call, homes, round, work, collector);
      } catch (AttemptFailure failure) {
        if (!isCrowded(round) || System.nanoTime() - start > timeout.toNanos()) {
          throw failure;
        }
        LOG.info("Launching {} again: Spark put two ranks on one executor", call.name());
        cluster.awaitSlots(spec.ranks(), call.profile(), spec.backend(), timeout);
      }
    }
  }

  /**
   * Whether ranks were refused before any work, for being on one GPU. A task that does not take its
   * whole executor goes to another rank's if its own stays busy.
   */
  private boolean isCrowded(Round round) {
    return cluster.isDynamic()
        && spec.backend().needsGpu()
        && round.isRefusedAtRoster()
        && round.members().stream().map(Member::executor).distinct().count() < spec.ranks();
  }

  private Outcome launch(
      Call call,
      List<Optional<ExecutorLocation>> homes,
      Round round,
      RankWork work,
      MetricsCollector collector)
      throws AttemptFailure {
    BackendProvider backend = spec.backend();
    Map<String, String> properties = new HashMap<>();
    ROW_SETTINGS.forEach(key -> properties.put(key, spark.conf().get(key)));
    properties.put(Jobs.DESCRIPTION, Jobs.describe(context, call.name() + " on " + backend.name()));
    Optional<String> id = backend.takeUniqueId(spec.settings());
    id.ifPresent(value -> properties.put(UniqueIds.PROPERTY, value));
    StatusLine status = new StatusLine();
    Thread caller = Thread.currentThread();
    round.onNote(
        note -> {
          if (!RankOutput.offer(caller, note)) {
            status.take(note, PROGRESS::info);
          }
        });
    round.onWarning(PROGRESS::warn);
    RankTask task = new RankTask(spec, round.id(), call.cores(), work, collector);
    Sink sink = call.sink();
    boolean barrier = !cluster.isDynamic();
    RDD<Object> slots =
        new SourceRdd<>(context, Object.class, homes, index -> Collections.emptyIterator(), null);
    ScalaBridge.PartitionFunction<Object, byte[]> rank = none -> sink.store(task.apply(none));
    RDD<byte[]> results =
        barrier
            ? ScalaBridge.mapInBarrier(slots, byte[].class, rank)
            : ScalaBridge.mapPartitions(slots, byte[].class, rank);
    sink.belongTo(results);
    results.setName("spark-nccl " + call.name() + " result");
    warm = List.of();
    Checkpoint checkpoint = sink.isLasting() ? Checkpoint.create(results) : null;
    Outcome outcome;
    try (status) {
      List<byte[]> reports =
          new RankJob(server, round, barrier)
              .run(
                  results,
                  own -> {
                    // A copy comes this far if the rank has already stored its blocks.
                    TaskCopies.turnAway();
                    return sink.report(own, checkpoint);
                  },
                  call.profile(),
                  properties);
      outcome =
          sink.read(
              results,
              checkpoint,
              reports,
              places -> collector.metrics(call.name(), backend.name(), places));
    } catch (AttemptFailure | RuntimeException e) {
      Optional.ofNullable(checkpoint).ifPresent(Checkpoint::delete);
      throw e;
    } finally {
      id.filter(unused -> !round.builtCommunicator()).ifPresent(UniqueIds::giveBack);
    }
    warm = outcome.places();
    Optional<SourceDeclined> declined = collector.declined();
    if (declined.isPresent()) {
      outcome.free();
      throw declined.get();
    }
    return outcome;
  }

  /** The executor that each rank's task prefers. */
  private List<Optional<ExecutorLocation>> homes(Assignment assignment) {
    Duration timeout = spec.settings().timeout();
    if (cluster.isDynamic() && spec.backend().needsGpu()) {
      // Nothing else keeps two ranks off an executor that has several slots.
      return assignment.apart(cluster.awaitPlaces(timeout));
    }
    // Waiting for a busy home must not use up the time that ranks have to arrive.
    boolean canWait = !cluster.isLocal() && timeout.compareTo(cluster.localityWait()) > 0;
    return canWait ? assignment.homes() : Collections.nCopies(spec.ranks(), Optional.empty());
  }
}
