package io.sparknccl.internal.stage.driver;

import static java.util.Objects.requireNonNull;

import io.sparknccl.CallMetrics;
import io.sparknccl.CollectiveException;
import io.sparknccl.internal.comm.Versions;
import io.sparknccl.internal.rendezvous.Daemons;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rendezvous.RendezvousServer;
import io.sparknccl.internal.rendezvous.Secret;
import io.sparknccl.internal.rendezvous.Sockets;
import io.sparknccl.internal.rows.InvalidRowException;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.settings.Settings;
import io.sparknccl.internal.shims.DataFrames;
import io.sparknccl.internal.stage.executor.BackendProvider;
import io.sparknccl.internal.stage.executor.FrameProgram;
import io.sparknccl.internal.stage.executor.GroupSpec;
import io.sparknccl.internal.stage.executor.Program;
import io.sparknccl.internal.stage.executor.TransformProgram;
import io.sparknccl.internal.stage.sink.Collected;
import io.sparknccl.internal.stage.sink.DriverLimits;
import io.sparknccl.internal.stage.sink.Outcome;
import io.sparknccl.internal.stage.sink.RankPartitions;
import io.sparknccl.internal.stage.sink.Results;
import io.sparknccl.internal.stage.sink.Sink;
import io.sparknccl.internal.stage.sink.Slices;
import io.sparknccl.internal.stage.source.CachedTable;
import io.sparknccl.internal.stage.source.InputRows;
import io.sparknccl.internal.stage.source.SourceNote;
import io.sparknccl.internal.stage.storage.PieceSummary;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.apache.commons.lang3.StringUtils;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerApplicationEnd;
import org.apache.spark.scheduler.SparkListenerExecutorAdded;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The driver's side of a group of ranks: it takes each call from a DataFrame to a DataFrame. */
public final class Group implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Group.class);

  private static final Map<Object, Group> BY_FACADE =
      Collections.synchronizedMap(new WeakHashMap<>());

  private final SparkContext context;
  private final Settings settings;
  private final Cluster cluster;
  private final CallRunner runner;
  private final DriverLimits limits;

  private final String backendReason;
  private final RendezvousServer server;
  private final GroupSpec spec;
  private final RankStage stage;
  private final Set<CachedTable> tables = ConcurrentHashMap.newKeySet();
  private final AtomicBoolean closed = new AtomicBoolean();
  private final SparkListener listener =
      new SparkListener() {
        @Override
        public void onExecutorAdded(SparkListenerExecutorAdded added) {
          checkTables();
        }

        @Override
        public void onExecutorRemoved(SparkListenerExecutorRemoved removed) {
          checkTables();
        }

        @Override
        public void onApplicationEnd(SparkListenerApplicationEnd end) {
          stop();
        }
      };

  private volatile @Nullable CallMetrics lastMetrics;

  /** Rank 0's blocks, and the call's metrics. */
  public record Fetched(List<byte[]> blocks, CallMetrics metrics) {}

  public Group(SparkSession spark, Settings settings) {
    this.context = spark.sparkContext();
    this.settings = settings;
    this.cluster = new Cluster(context).checked(settings);
    this.runner = new CallRunner(spark, cluster, settings.retries());
    this.limits = DriverLimits.of(context);
    BackendChoice choice = BackendChoice.make(settings, cluster);
    BackendProvider backend = choice.provider();
    this.backendReason = choice.reason();
    int ranks = settings.ranks() > 0 ? settings.ranks() : cluster.defaultRanks(settings.timeout());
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
    this.spec =
        new GroupSpec(
            UUID.randomUUID(),
            Versions.LIBRARY,
            cluster.reachableHost(),
            server.port(),
            secret,
            ranks,
            backend,
            cluster.isLocal(),
            settings);
    this.stage = new RankStage(spark, cluster, server, spec, this::checkOpen);
    context.addSparkListener(listener);
    cluster.idleGpus(backend).ifPresent(LOG::warn);
    LOG.info(
        "{} on the {} back end, because {}",
        Messages.count(ranks, "rank"),
        backend.name(),
        backendReason);
  }

  /** Lets the library find this group from the public object that users hold. */
  public void standBehind(Object facade) {
    BY_FACADE.put(facade, this);
  }

  public static Group behind(Object facade) {
    return requireNonNull(BY_FACADE.get(facade));
  }

  public DriverLimits limits() {
    return limits;
  }

  public int ranks() {
    return spec.ranks();
  }

  public String backend() {
    return spec.backend().name();
  }

  public GroupSpec spec() {
    return spec;
  }

  public String backendReason() {
    return backendReason;
  }

  /** Runs a call, again from its input after a loss, and returns the result. */
  public <T, S extends PieceSummary> Dataset<Row> call(
      Dataset<Row> input, TransformProgram<T, S> program) {
    InputRows.checkNotStreaming(input, program.name());

    // Spark fails a job whose results pass its own limit.
    long driverBytes = Math.min(settings.driverResultBytes(), limits.resultBytes() / 2);
    Sink sink =
        program.isOneRow()
            ? new RankPartitions(driverBytes, true)
            : program.isUnordered() ? new Slices(ranks()) : new RankPartitions(0, true);
    Outcome outcome =
        run(program, sink, input, (attempt, planned) -> attempt.onFrame(planned, program));
    return Results.wrap(input.sparkSession(), outcome, program.isOneRow(), program.resultSchema());
  }

  /** Returns a query for Spark to run, in place of a call on it. */
  public Dataset<Row> leaveToSpark(Dataset<Row> query, String reason) {
    checkOpen();
    if (!settings.fallback()) {
      throw new CollectiveException(
          "Cannot run the query on the GPUs, because %s. Spark runs such a query unless %s is false."
              .formatted(StringUtils.removeEnd(reason, "."), Settings.FALLBACK));
    }
    LOG.warn("Spark runs this query, because {}", reason.lines().findFirst().orElse(""));
    lastMetrics = null;
    return Results.holdingNothing(DataFrames.unplanned(query));
  }

  /** As {@link #call}, but returns rank 0's blocks. */
  public Fetched fetch(Dataset<Row> input, FrameProgram<?, ?> program) {
    return fetch(program, input, (attempt, planned) -> attempt.onFrame(planned, program));
  }

  /** As {@link #call}, but returns the blocks of all ranks, in rank order. */
  public List<byte[]> collect(Dataset<Row> input, FrameProgram<?, ?> program) {
    InputRows.checkNotStreaming(input, program.name());
    Sink sink = new Collected(limits, ranks());
    return run(program, sink, input, (attempt, planned) -> attempt.onFrame(planned, program))
        .onDriver();
  }

  /**
   * As {@link #fetch(Dataset, FrameProgram)}, for an input that is no DataFrame.
   *
   * @param pieces the packed input, asked for again for each attempt
   */
  public <T> Fetched fetch(Supplier<RDD<T>> pieces, Program<T, ?> program) {
    SourceNote source = new SourceNote(SourceNote.ROWS, "the input is an RDD");
    return fetch(program, null, (attempt, none) -> attempt.onPieces(pieces.get(), program, source));
  }

  /** Reads the input once, keeps its rows on the executors, and returns a DataFrame of them. */
  public Dataset<Row> cache(Dataset<Row> input) {
    InputRows.checkNotStreaming(input, "cache");
    Layout.of(input.schema());
    AtomicReference<Dataset<Row>> frame = new AtomicReference<>();
    run(
            "cache",
            RankPartitions.forDriver(limits),
            false,
            input,
            (attempt, planned) -> {
              CachedTable table =
                  new CachedTable(attempt.rows(planned).rows(), input.schema(), ranks());
              tables.add(table);
              try {
                table.checkExecutors(cluster::executorIds);
                Outcome outcome = attempt.fill(table, planned);
                checkOpen();
                frame.set(table.toFrame(input));
                return outcome;
              } catch (AttemptFailure | RuntimeException e) {
                drop(table);
                throw e;
              }
            })
        .free();
    return requireNonNull(frame.get());
  }

  /** Frees a table, once no call is running. */
  public void uncache(Dataset<Row> frame) {
    CachedTable table =
        CachedTable.of(frame)
            .orElseThrow(
                () ->
                    new IllegalArgumentException(
                        "Cannot uncache this DataFrame: pass the very one that cache returned."));
    runner.alone(
        () -> {
          drop(table);
          return table;
        });
  }

  /** The metrics of the latest call that succeeded, unless it was left to Spark. */
  public Optional<CallMetrics> lastMetrics() {
    return Optional.ofNullable(lastMetrics);
  }

  @Override
  public void close() {
    if (stop() && !context.isStopped()) {
      context.removeSparkListener(listener);
    }
  }

  private boolean stop() {
    boolean first = closed.compareAndSet(false, true);
    if (first) {
      server.close();
      runner.cancelAll();
      tables.forEach(this::drop);
    }
    return first;
  }

  /** One attempt's work. */
  private interface Work {
    Outcome run(Attempt attempt, Dataset<Row> planned) throws AttemptFailure;
  }

  private Fetched fetch(Program<?, ?> program, @Nullable Dataset<Row> input, Work work) {
    Outcome outcome =
        run(
            program,
            RankPartitions.forDriver(limits),
            input,
            (attempt, planned) ->
                work.run(attempt, planned)
                    .fetch()
                    .orElseThrow(
                        () ->
                            new AttemptFailure(
                                new CollectiveException(
                                    "Cannot fetch the result: rank 0's executor was lost."),
                                true)));
    return new Fetched(outcome.onDriver(), outcome.metrics());
  }

  private Outcome run(Program<?, ?> program, Sink sink, @Nullable Dataset<Row> input, Work work) {
    try {
      return run(program.name(), sink, program.wantsCores(), input, work);
    } catch (CollectiveException e) {
      // Some bad rows show only once ranks have them.
      if (e.getCause() instanceof InvalidRowException invalid
          && program instanceof FrameProgram<?, ?> frame
          && !frame.runsUserCode()) {
        throw new IllegalArgumentException(invalid.getMessage(), e);
      }
      throw e;
    }
  }

  private Outcome run(
      String name, Sink sink, boolean wantsCores, @Nullable Dataset<Row> input, Work work) {
    checkOpen();
    return runner.run(
        name,
        input,
        planned -> {
          checkOpen();
          Outcome outcome =
              work.run(new Attempt(planned, cluster, spec, stage, name, sink, wantsCores), planned);
          CallMetrics metrics = outcome.metrics();
          lastMetrics = metrics;
          LOG.info(
              "{} read from {}", name, new SourceNote(metrics.source(), metrics.sourceReason()));
          return outcome;
        });
  }

  private void drop(CachedTable table) {
    tables.remove(table);
    table.close();
  }

  /** Spark's own reads of a table must not complete it from a second run of its input. */
  private void checkTables() {
    if (!tables.isEmpty()) {
      // Dropping waits for the executors, which the thread of all listeners must not.
      Daemons.start(
          "spark-nccl-tables",
          () -> tables.forEach(table -> table.checkExecutors(cluster::executorIds)));
    }
  }

  private void checkOpen() {
    if (closed.get() || context.isStopped()) {
      throw new IllegalStateException("Cannot use this group: it is closed.");
    }
  }
}
