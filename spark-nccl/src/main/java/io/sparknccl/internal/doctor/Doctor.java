package io.sparknccl.internal.doctor;

import io.sparknccl.Batch;
import io.sparknccl.CollectiveException;
import io.sparknccl.internal.calls.MapRanksProgram;
import io.sparknccl.internal.comm.Versions;
import io.sparknccl.internal.nccl.GpuRoster;
import io.sparknccl.internal.rendezvous.Member;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rows.BlockBatch;
import io.sparknccl.internal.settings.Settings;
import io.sparknccl.internal.stage.driver.BackendChoice;
import io.sparknccl.internal.stage.driver.Cluster;
import io.sparknccl.internal.stage.driver.ContextState;
import io.sparknccl.internal.stage.driver.Group;
import io.sparknccl.internal.stage.executor.BackendProvider;
import io.sparknccl.internal.stage.sink.Results;
import io.sparknccl.internal.stage.storage.ExecutorLocation;
import io.sparknccl.internal.stage.storage.Jobs;
import io.sparknccl.internal.stage.storage.SourceRdd;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.rdd.RDD;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.CollectionAccumulator;
import org.jspecify.annotations.Nullable;

/** Examines a cluster in the order in which a call would meet its problems. */
public final class Doctor {
  static final String EXECUTOR_GPU = "spark.executor.resource.gpu.amount=1";
  static final String TASK_GPU = "spark.task.resource.gpu.amount=1";

  private static final String DRIVER = "driver";
  private static final String ALL = "all ranks";

  private final SparkSession spark;
  private final SparkContext context;
  private final Settings settings;
  private final Cluster cluster;
  private final List<Finding> findings = new ArrayList<>();

  private Doctor(SparkSession spark, Settings settings) {
    this.spark = spark;
    this.context = spark.sparkContext();
    this.settings = settings;
    this.cluster = new Cluster(context);
  }

  public static Dataset<Row> examine(SparkSession spark, Settings settings) {
    Doctor doctor = new Doctor(spark, settings);
    try {
      doctor.run();
    } catch (CollectiveException e) {
      doctor.findings.add(Finding.error(ALL, "start", String.valueOf(e.getMessage())));
    }
    return spark.createDataFrame(
        doctor.findings.stream().map(Finding::toRow).toList(), Finding.SCHEMA);
  }

  private void run() {
    findings.add(
        Finding.ok(
            DRIVER,
            "versions",
            "spark-nccl %s, Spark %s, master %s"
                .formatted(Versions.LIBRARY, spark.version(), context.master())));
    cluster
        .obstacle(settings)
        .ifPresent(o -> findings.add(Finding.error(DRIVER, "settings", o.problem(), o.setting())));
    if (hasErrors()) {
      return;
    }
    BackendChoice choice = BackendChoice.make(settings, cluster);
    BackendProvider backend = choice.provider();
    findings.add(Finding.ok(DRIVER, "back end", backend.name() + ", because " + choice.reason()));
    if (!cluster.isLocal() && !context.getConf().contains("spark.executor.cores")) {
      findings.add(
          Finding.warning(
              DRIVER, "cores", "A rank gets one core, because spark.executor.cores is not set."));
    }
    cluster
        .idleGpus(backend)
        .ifPresent(text -> findings.add(Finding.warning(DRIVER, "GPUs", text, EXECUTOR_GPU)));
    int usual = cluster.defaultRanks(settings.timeout());
    int ranks = settings.ranks() > 0 ? settings.ranks() : usual;
    ResourceProfile profile = ContextState.of(context).profiles().forRanks(backend);
    if (cluster.isDynamic()) {
      cluster.awaitSlots(ranks, profile, backend, settings.timeout());
    }
    int slots = cluster.slots(profile, backend);
    String count =
        "%s on %s, for %s"
            .formatted(
                Messages.count(slots, "slot"),
                Messages.count(cluster.executors(), "executor"),
                Messages.count(ranks, "rank"));
    findings.add(
        slots >= ranks
            ? Finding.ok(DRIVER, "slots", count)
            : Finding.error(DRIVER, "slots", count, Settings.RANKS + "=" + Math.max(1, slots)));
    List<Probe> probes = probeAll(profile, backend.needsGpu());
    probes.forEach(probe -> findings.addAll(probe.findings()));
    if (backend.needsGpu() && !hasErrors()) {
      compareGpus(probes);
    }
    if (!hasErrors()) {
      timeAllReduce(ranks);
    }
  }

  private List<Probe> probeAll(@Nullable ResourceProfile profile, boolean nccl) {
    List<ExecutorLocation> left = new ArrayList<>(cluster.awaitPlaces(settings.timeout()));
    List<String> ids = cluster.executorIds();
    Map<String, Probe> reached = new TreeMap<>();
    // A new executor may still be busy with the tasks that asked for it.
    int rounds = cluster.isDynamic() ? 3 : 1;
    do {
      probe(left, profile, nccl).forEach(probe -> reached.put(probe.place().executor(), probe));
      left.removeIf(place -> reached.containsKey(place.executor()));
    } while (--rounds > 0 && !left.isEmpty() && !hasErrors());
    ids.stream()
        .filter(id -> !reached.containsKey(id))
        .forEach(
            id ->
                findings.add(
                    Finding.warning(
                        "executor " + id,
                        "process",
                        "It was busy or did not answer, and so was not examined.")));
    return List.copyOf(reached.values());
  }

  /** Spark may run a task elsewhere than at its place. */
  private List<Probe> probe(
      List<ExecutorLocation> places, @Nullable ResourceProfile profile, boolean nccl) {
    boolean local = cluster.isLocal();
    // Unlike a task's result, an accumulator never goes through Kryo, which handles no records.
    CollectionAccumulator<Probe> results = context.collectionAccumulator();
    RDD<Object> tasks =
        new SourceRdd<>(
            context,
            Object.class,
            places.stream().map(Optional::of).toList(),
            partition -> {
              results.add(Probe.run(nccl, local));
              return Collections.emptyIterator();
            },
            null);
    await((profile == null ? tasks : tasks.withResources(profile)).toJavaRDD().countAsync());
    return results.value();
  }

  private void await(JavaFutureAction<?> job) {
    try {
      job.get(settings.timeout().toMillis(), TimeUnit.MILLISECONDS);
    } catch (InterruptedException e) {
      throw Jobs.interrupted(e);
    } catch (ExecutionException e) {
      findings.add(Finding.error(ALL, "tasks", "Cannot run a task: " + e.getMessage()));
    } catch (TimeoutException e) {
      findings.add(
          Finding.error(
              ALL,
              "tasks",
              "Tasks did not finish within "
                  + Messages.time(settings.timeout())
                  + ". Other jobs may hold the slots."));
    } finally {
      job.cancel(true);
    }
  }

  private void compareGpus(List<Probe> probes) {
    Map<Member, Map<String, String>> roster = new LinkedHashMap<>();
    probes.forEach(
        p ->
            roster.put(
                new Member(roster.size(), p.place().executor(), p.place().host()), p.facts()));
    GpuRoster.hiddenPeer(roster)
        .ifPresent(
            text -> findings.add(Finding.warning(ALL, "peer-to-peer", text, GpuRoster.NO_P2P)));
    new GpuRoster()
        .objection(roster)
        .ifPresent(
            objection ->
                findings.add(
                    cluster.schedulesGpus()
                        ? Finding.error(ALL, "GPUs", objection)
                        : Finding.error(ALL, "GPUs", objection, EXECUTOR_GPU, TASK_GPU)));
  }

  private void timeAllReduce(int ranks) {
    StructType schema = new StructType().add("millis", "double");
    MapRanksProgram.Body body =
        (rank, rows) ->
            BlockBatch.blocksOf(
                Batch.fromRows(
                    schema,
                    AllReduceTimer.run(rank.communicator()).stream()
                        .map(RowFactory::create)
                        .toList()),
                schema);
    Dataset<Row> nothing = spark.emptyDataFrame();
    try (Group group = new Group(spark, settings.withRanks(ranks))) {
      Dataset<Row> result =
          group.call(nothing, new MapRanksProgram(nothing.schema(), schema, body));
      List<Row> times = result.collectAsList();
      Results.release(result);
      findings.add(
          Finding.ok(
              ALL,
              "all-reduce",
              String.format(
                  Locale.ROOT,
                  "right sums on %s: 1 KiB in %.3f ms, 16 MiB in %.1f ms",
                  Messages.count(ranks, "rank"),
                  times.get(0).getDouble(0),
                  times.get(1).getDouble(0))));
    } catch (CollectiveException e) {
      findings.add(Finding.error(ALL, "all-reduce", String.valueOf(e.getMessage())));
    }
  }

  private boolean hasErrors() {
    return findings.stream().anyMatch(Finding::isError);
  }
}
