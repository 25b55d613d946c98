package io.sparknccl.internal.stage.driver;

import io.sparknccl.CallMetrics;
import io.sparknccl.CollectiveException;
import io.sparknccl.internal.comm.Versions;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rendezvous.RendezvousServer;
import io.sparknccl.internal.rendezvous.Round;
import io.sparknccl.internal.rendezvous.Secret;
import io.sparknccl.internal.rendezvous.Sockets;
import io.sparknccl.internal.settings.Settings;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.stage.executor.BackendProvider;
import io.sparknccl.internal.stage.executor.GroupSpec;
import io.sparknccl.internal.stage.executor.MetricsCollector;
import io.sparknccl.internal.stage.executor.Program;
import io.sparknccl.internal.stage.executor.RankTask;
import io.sparknccl.internal.stage.executor.TableProgram;
import io.sparknccl.internal.stage.executor.UniqueIds;
import io.sparknccl.internal.stage.sink.Checkpoint;
import io.sparknccl.internal.stage.sink.Outcome;
import io.sparknccl.internal.stage.sink.Results;
import io.sparknccl.internal.stage.source.InputRows;
import io.sparknccl.internal.stage.source.PackedInput;
import io.sparknccl.internal.stage.storage.ExecutorLocation;
import io.sparknccl.internal.stage.storage.Jobs;
import io.sparknccl.internal.stage.storage.Manifest;
import io.sparknccl.internal.stage.storage.PieceSummary;
import io.sparknccl.internal.stage.storage.SourceRdd;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerApplicationEnd;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The driver's side of a group of ranks: it takes each call from a DataFrame to a DataFrame. */
public final class Group implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Group.class);

  private static final Logger PROGRESS = LoggerFactory.getLogger("io.sparknccl.progress");

  /** Session settings that decide which classes a rank's rows have, and how they print. */
  private static final List<String> ROW_SETTINGS =
      List.of("spark.sql.datetime.java8API.enabled", "spark.sql.session.timeZone");

  private final SparkSession spark;
  private final SparkContext context;
  private final Settings settings;
  private final Cluster cluster;
  private final ContextState shared;
  private final BackendProvider backend;
  private final String backendReason;
  private final RendezvousServer server;
  private final GroupSpec spec;
  private final AtomicBoolean closed = new AtomicBoolean();
  private final SparkListener closer =
      new SparkListener() {
        @Override
        public void onApplicationEnd(SparkListenerApplicationEnd end) {
          stop();
        }
      };

  /** Where each rank holds a communicator, if they do. Guarded by the context's call lock. */
  private List<ExecutorLocation> warm = List.of();

  private volatile @Nullable CallMetrics lastMetrics;

  /** Rank 0's blocks, and the call's metrics. */
  public record Fetched(List<byte[]> blocks, CallMetrics metrics) {}

  public Group(SparkSession spark, Settings settings) {
    this.spark = spark;
    this.context = spark.sparkContext();
    this.settings = settings;
    this.cluster = new Cluster(context).checked(settings);
    this.shared = ContextState.of(context);
    BackendChoice choice = BackendChoice.make(settings, cluster);
    this.backend = choice.provider();
    this.backendReason = choice.reason();
    int ranks =
        settings.ranks() > 0 ? settings.ranks() : cluster.awaitExecutors(settings.timeout());
    Secret secret = Secret.random();
    InetSocketAddress address = cluster.bindAddress(settings.network().driverPort());
    try {
      this.server =
          new RendezvousServer(Sockets.listen(address, settings.network().portRetries()), secret);
    } catch (IOException e) {
      throw new CollectiveException(
          "Cannot listen on "
              + address
              + ": "
              + e.getMessage()
              + ". See spark.nccl.port and spark.driver.bindAddress.",
          e);
    }
    int localCores =
        cluster.isLocal()
            ? context.maxNumConcurrentTasks(
                context.resourceProfileManager().defaultResourceProfile())
            : 0;
    this.spec =
        new GroupSpec(
            UUID.randomUUID(),
            Versions.LIBRARY,
            cluster.reachableHost(),
            server.port(),
            secret,
            ranks,
            backend,
            localCores,
            settings);
    context.addSparkListener(closer);
    LOG.info(
        "{} on the {} back end, because {}",
        Messages.count(ranks, "rank"),
        backend.name(),
        backendReason);
  }

  public int ranks() {
    return spec.ranks();
  }

  public String backend() {
    return backend.name();
  }

  public String backendReason() {
    return backendReason;
  }

  /** Runs a call, again from its input after a loss, and returns the result. */
  public <T, S extends PieceSummary> Dataset<Row> call(
      Dataset<Row> input, TableProgram<T, S> program) {
    InputRows.checkNotStreaming(input, program.name());
    int partitions = program.isOneRow() ? 1 : ranks();
    // Spark fails a job whose results pass its own limit.
    long driverBytes =
        program.isOneRow()
            ? Math.min(settings.driverResultBytes(), cluster.maxResultBytes() / 2)
            : 0;
    Outcome outcome =
        run(
            () ->
                ScalaBridge.mapPartitions(
                    InputRows.of(input).rows(), program.pieceType(), program::pack),
            program,
            driverBytes);
    return Results.wrap(spark, outcome, partitions, program.resultSchema());
  }

  /**
   * As {@link #call}, but returns rank 0's blocks.
   *
   * @param pieces the packed input, asked for again for each attempt
   */
  public <T, S extends PieceSummary> Fetched fetch(Supplier<RDD<T>> pieces, Program<T, S> program) {
    Outcome outcome = run(pieces, program, Long.MAX_VALUE);
    Jobs.free(outcome.stored());
    return new Fetched(outcome.onDriver(), outcome.metrics());
  }

  /** The metrics of the latest call that succeeded. */
  public Optional<CallMetrics> lastMetrics() {
    return Optional.ofNullable(lastMetrics);
  }

  private <T, S extends PieceSummary> Outcome run(
      Supplier<RDD<T>> input, Program<T, S> program, long driverBytes) {
    try {
      shared.calls().lockInterruptibly();
    } catch (InterruptedException e) {
      throw Jobs.interrupted(e);
    }
    try {
      return retry(input, program, driverBytes);
    } finally {
      shared.calls().unlock();
    }
  }

  @Override
  public void close() {
    if (stop() && !context.isStopped()) {
      context.removeSparkListener(closer);
    }
  }

  private boolean stop() {
    boolean first = closed.compareAndSet(false, true);
    if (first) {
      server.close();
    }
    return first;
  }

  private <T, S extends PieceSummary> Outcome retry(
      Supplier<RDD<T>> input, Program<T, S> program, long driverBytes) {
    CollectiveException first = null;
    for (int retries = 0; ; retries++) {
      try {
        return attempt(input, program, driverBytes);
      } catch (AttemptFailure failure) {
        if (!failure.isRetriable()) {
          throw failure.report();
        }
        first = first == null ? failure.report() : first;
        if (retries == settings.retries()) {
          throw first;
        }
        LOG.warn("Starting {} again: {}", program.name(), failure.report().getMessage());
      } catch (CollectiveException e) {
        Optional.ofNullable(first).ifPresent(e::addSuppressed);
        throw e;
      }
    }
  }

  private <T, S extends PieceSummary> Outcome attempt(
      Supplier<RDD<T>> input, Program<T, S> program, long driverBytes) throws AttemptFailure {
    checkOpen();
    ResourceProfile profile = shared.profiles().forRanks(backend);
    // Before packing, so as to fail early and so that all executors take part.
    cluster.awaitSlots(ranks(), profile, backend, settings.timeout());
    if (program.wantsCores()) {
      profile = shared.profiles().forBusyRanks(backend, ranks(), cluster.executors());
    }
    try (Pack<T, S> pack = new Pack<>(input, program, shared.profiles(), cluster)) {
      PackedInput<T, S> packed = pack.run();
      int perExecutor = cluster.awaitSlots(ranks(), profile, backend, settings.timeout());
      Assignment assignment =
          Assignment.make(packed.manifests(), ranks(), perExecutor, warm, program.needsBalance());
      return runRanks(program, packed, assignment, profile, driverBytes);
    }
  }

  private <T, S extends PieceSummary> Outcome runRanks(
      Program<T, S> program,
      PackedInput<T, S> packed,
      Assignment assignment,
      @Nullable ResourceProfile profile,
      long driverBytes)
      throws AttemptFailure {

    Program.RankBody<T> body =
        program.plan(
            packed.manifests().stream().map(Manifest::pieces).toList(),
            assignment.owners(),
            ranks());
    Map<String, String> properties = new HashMap<>();
    ROW_SETTINGS.forEach(key -> properties.put(key, spark.conf().get(key)));
    properties.put(
        Jobs.DESCRIPTION, Jobs.describe(context, program.name() + " on " + backend.name()));
    Optional<String> id = backend.takeUniqueId(settings);
    id.ifPresent(value -> properties.put(UniqueIds.PROPERTY, value));

    checkOpen();

    Round round = server.open(ranks(), settings.timeout(), backend.rosterCheck());
    round.onNote(PROGRESS::info);
    MetricsCollector collector = new MetricsCollector(context, packed.nanos());
    List<List<Integer>> shares =
        IntStream.range(0, ranks()).mapToObj(assignment::partitionsOf).toList();
    RDD<byte[]> results =
        ScalaBridge.mapInBarrier(
            slots(assignment),
            byte[].class,
            new RankTask<>(spec, round.id(), packed, shares, body, collector));
    results.setName("spark-nccl " + program.name() + " result");
    warm = List.of();
    // Only a DataFrame is read after its call.
    Checkpoint checkpoint = program instanceof TableProgram ? Checkpoint.create(results) : null;
    try {
      List<byte[]> reports =
          new BarrierJob(server, round)
              .run(results, Outcome.report(driverBytes, checkpoint), profile, properties);
      List<Long> bytes = shares.stream().map(packed::bytes).toList();
      Outcome outcome =
          Outcome.read(
              results,
              checkpoint,
              reports,
              places -> collector.metrics(program.name(), places, bytes));
      warm = outcome.places();
      lastMetrics = outcome.metrics();
      return outcome;
    } catch (AttemptFailure | RuntimeException e) {
      Optional.ofNullable(checkpoint).ifPresent(Checkpoint::delete);
      throw e;
    } finally {
      id.filter(unused -> !round.builtCommunicator()).ifPresent(UniqueIds::giveBack);
    }
  }

  /** One empty partition for each rank, which prefers the rank's home. */
  private RDD<Object> slots(Assignment assignment) {
    // Waiting for a busy home must not use up the time that ranks have to arrive.
    boolean canWait =
        !cluster.isLocal() && settings.timeout().compareTo(cluster.localityWait()) > 0;
    List<Optional<ExecutorLocation>> homes =
        canWait ? assignment.homes() : Collections.nCopies(ranks(), Optional.empty());
    return new SourceRdd<>(context, Object.class, homes, rank -> Collections.emptyIterator(), null);
  }

  private void checkOpen() {
    if (closed.get()) {
      throw new IllegalStateException("Cannot use this group: it is closed.");
    }
  }
}
