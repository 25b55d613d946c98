package io.sparknccl.internal.stage.driver;

import io.sparknccl.internal.rendezvous.RendezvousServer;
import io.sparknccl.internal.rendezvous.Round;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.stage.executor.BackendProvider;
import io.sparknccl.internal.stage.executor.GroupSpec;
import io.sparknccl.internal.stage.executor.MetricsCollector;
import io.sparknccl.internal.stage.executor.RankTask;
import io.sparknccl.internal.stage.executor.RankWork;
import io.sparknccl.internal.stage.executor.UniqueIds;
import io.sparknccl.internal.stage.sink.Checkpoint;
import io.sparknccl.internal.stage.sink.Outcome;
import io.sparknccl.internal.stage.sink.Sink;
import io.sparknccl.internal.stage.storage.ExecutorLocation;
import io.sparknccl.internal.stage.storage.Jobs;
import io.sparknccl.internal.stage.storage.SourceRdd;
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

/** Runs a group's barrier stages. Use it under the context's call lock. */
final class RankStage {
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
   */
  record Call(String name, @Nullable ResourceProfile profile, Sink sink) {}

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
    BackendProvider backend = spec.backend();
    Map<String, String> properties = new HashMap<>();
    ROW_SETTINGS.forEach(key -> properties.put(key, spark.conf().get(key)));
    properties.put(Jobs.DESCRIPTION, Jobs.describe(context, call.name() + " on " + backend.name()));
    checkOpen.run();
    Optional<String> id = backend.takeUniqueId(spec.settings());
    id.ifPresent(value -> properties.put(UniqueIds.PROPERTY, value));
    Round round = server.open(spec.ranks(), spec.settings().timeout(), backend.rosterCheck());
    StatusLine status = new StatusLine();
    Thread caller = Thread.currentThread();
    round.onNote(
        note -> {
          if (!RankOutput.offer(caller, note)) {
            status.take(note, PROGRESS::info);
          }
        });
    round.onWarning(PROGRESS::warn);
    RankTask task = new RankTask(spec, round.id(), work, collector);
    Sink sink = call.sink();
    RDD<byte[]> results =
        ScalaBridge.mapInBarrier(
            slots(assignment), byte[].class, none -> sink.store(task.apply(none)));
    sink.belongTo(results);
    results.setName("spark-nccl " + call.name() + " result");
    warm = List.of();
    Checkpoint checkpoint = sink.isLasting() ? Checkpoint.create(results) : null;
    Outcome outcome;
    try (status) {
      List<byte[]> reports =
          new BarrierJob(server, round)
              .run(results, own -> sink.report(own, checkpoint), call.profile(), properties);
      outcome =
          sink.read(results, checkpoint, reports, places -> collector.metrics(call.name(), places));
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

  /** One empty partition for each rank, which prefers the rank's home. */
  private RDD<Object> slots(Assignment assignment) {
    // Waiting for a busy home must not use up the time that ranks have to arrive.
    boolean canWait =
        !cluster.isLocal() && spec.settings().timeout().compareTo(cluster.localityWait()) > 0;
    List<Optional<ExecutorLocation>> homes =
        canWait ? assignment.homes() : Collections.nCopies(spec.ranks(), Optional.empty());
    return new SourceRdd<>(context, Object.class, homes, rank -> Collections.emptyIterator(), null);
  }
}
