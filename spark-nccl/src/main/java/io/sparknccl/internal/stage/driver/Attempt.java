package io.sparknccl.internal.stage.driver;

import static java.util.Objects.requireNonNull;

import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rows.Heap;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.shims.Plans;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.stage.executor.CacheBodies;
import io.sparknccl.internal.stage.executor.FrameProgram;
import io.sparknccl.internal.stage.executor.GroupSpec;
import io.sparknccl.internal.stage.executor.MetricsCollector;
import io.sparknccl.internal.stage.executor.Program;
import io.sparknccl.internal.stage.executor.RankBody;
import io.sparknccl.internal.stage.executor.RankWork;
import io.sparknccl.internal.stage.sink.Outcome;
import io.sparknccl.internal.stage.sink.Sink;
import io.sparknccl.internal.stage.source.CacheSource;
import io.sparknccl.internal.stage.source.CachedTable;
import io.sparknccl.internal.stage.source.FilesSource;
import io.sparknccl.internal.stage.source.InputRows;
import io.sparknccl.internal.stage.source.PackedInput;
import io.sparknccl.internal.stage.source.Pieces;
import io.sparknccl.internal.stage.source.PluginSource;
import io.sparknccl.internal.stage.source.SourceChoice;
import io.sparknccl.internal.stage.source.SourceNote;
import io.sparknccl.internal.stage.source.TableSource;
import io.sparknccl.internal.stage.storage.ExecutorLocation;
import io.sparknccl.internal.stage.storage.Jobs;
import io.sparknccl.internal.stage.storage.Manifest;
import io.sparknccl.internal.stage.storage.PieceSummary;
import io.sparknccl.internal.table.Chunks;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One attempt at a call: it takes the input from its source through the ranks' stage. */
final class Attempt {
  private static final Logger LOG = LoggerFactory.getLogger(Group.class);

  private final SparkContext context;
  private final Cluster cluster;
  private final TaskProfiles profiles;
  private final GroupSpec spec;
  private final RankStage stage;
  private final RankStage.Call call;
  private final Pack pack;

  /** Waits for the executors, so as to fail early and so that all of them take part. */
  Attempt(
      Dataset<Row> input,
      Cluster cluster,
      GroupSpec spec,
      RankStage stage,
      String name,
      Sink sink,
      boolean wantsCores) {
    this.context = input.sparkSession().sparkContext();
    this.cluster = cluster;
    this.profiles = ContextState.of(context).profiles();
    this.spec = spec;
    this.stage = stage;
    ResourceProfile usual = profiles.forRanks(spec.backend());
    cluster.awaitSlots(spec.ranks(), usual, spec.backend(), spec.settings().timeout());
    this.call =
        new RankStage.Call(
            name,
            wantsCores
                ? profiles.forBusyRanks(spec.backend(), spec.ranks(), cluster.executors())
                : usual,
            cluster.coresOfRank(spec.ranks(), wantsCores || spec.backend().needsGpu()),
            sink);
    boolean keepsGpu =
        switch (spec.settings().packGpu()) {
          case AUTO ->
              cluster.schedulesGpus() && Plans.runsUserCode(input.queryExecution().optimizedPlan());
          case TRUE -> true;
          case FALSE -> false;
        };
    this.pack = new Pack(context, cluster, profiles, keepsGpu);
    // The listener that does this too may be behind.
    CachedTable.all(context).forEach(table -> table.checkExecutors(cluster::executorIds));
  }

  /** Runs a program on an RDD of its pieces. */
  <T, S extends PieceSummary> Outcome onPieces(
      RDD<T> pieces, Program<T, S> program, SourceNote source) throws AttemptFailure {
    pieces.setName("spark-nccl " + call.name() + " input");
    try {
      PackedInput<T, S> packed = pack.run(call.name(), pieces, program.pieceType(), program);
      Assignment assignment = assign(packed.manifests(), program.needsBalance());
      RankBody<Pieces<T>> body =
          program.plan(
              packed.manifests().stream().map(Manifest::pieces).toList(),
              assignment.owners(),
              spec.ranks());
      List<Long> bytes = assignment.bytesOf(packed.manifests());
      return stage.run(
          call,
          assignment,
          RankWork.onPieces(packed, assignment.shares(), body),
          new MetricsCollector(context, source, packed.nanos(), bytes));
    } finally {
      Jobs.free(pieces);
    }
  }

  /** Runs a program on a DataFrame, from the fastest source that gives Spark's rows. */
  <T, S extends PieceSummary> Outcome onFrame(Dataset<Row> planned, FrameProgram<T, S> program)
      throws AttemptFailure {
    SourceChoice choice = choose(planned);
    PluginSource plugin =
        choice.triesPlugin() ? pack.reading(() -> PluginSource.of(planned)).orElse(null) : null;
    if (choice.tables() != null || plugin != null) {
      SourceDeclined declined;
      try {
        return plugin != null
            ? new PluginRun(context, spec, pack, stage, call)
                .run(plugin, program, cluster.executors())
            : onTables(program.ignoresPartitions() ? choice.mixed() : choice, program::planOnTables)
                .outcome();
      } catch (SourceDeclined e) {
        declined = e;
      } catch (AttemptFailure failure) {
        // The rows source needs less device memory, and ranks cannot decline inside a collective.
        if (program.runsUserCode() || !spec.backend().isOutOfMemory(failure)) {
          throw failure;
        }
        declined = SourceDeclined.full(failure.report());
      }
      if (!program.triesRows(declined)) {
        throw declined;
      }
      choice = choice.declined(declined.reason());
    }
    InputRows rows = rows(planned);
    return onPieces(packer(rows.rows(), rows.lasting(), program), program, noteOn(choice));
  }

  /** Returns the input's rows. Adaptive execution runs its shuffles in here. */
  InputRows rows(Dataset<Row> planned) throws AttemptFailure {
    return pack.reading(() -> InputRows.of(planned));
  }

  /**
   * Fills a new table, and puts its partitions on the ranks' GPUs where they fit.
   *
   * @param planned the input, from which the table was made
   */
  Outcome fill(CachedTable table, Dataset<Row> planned) throws AttemptFailure {
    SourceChoice choice = choose(planned);
    int partitions = pack.reading(table.blocks()::getNumPartitions);
    // Another plugin may have split the files differently.
    if (choice.tables() instanceof FilesSource files && files.partitions().size() == partitions) {
      try {
        Placed done = onTables(choice, owners -> CacheBodies.store(table.source(null), owners));
        long[] sizes = files.sizes();
        table.loaded(
            IntStream.range(0, partitions)
                .mapToObj(
                    p ->
                        new Manifest<>(
                            done.placeOf(p), 0, List.of(new PieceSummary.Size(sizes[p]))))
                .toList());
        table.placed(done.placement());
        return done.outcome();
      } catch (SourceDeclined e) {
        choice = choice.declined(e.reason());
      }
    } else if (choice.tables() != null) {
      choice = choice.declined("a new table is made from files or from Spark's rows");
    }
    long start = System.nanoTime();
    Assignment assignment = assignCached(table);
    List<Long> bytes = table.manifests().map(assignment::bytesOf).orElse(noBytes());
    boolean uploads = spec.obstacle().isEmpty() && !planned.schema().isEmpty();
    Outcome outcome =
        stage.run(
            call,
            assignment,
            uploads
                ? RankWork.onTables(table.source(null), assignment.shares(), CacheBodies.upload())
                : CacheBodies.nothing(),
            new MetricsCollector(context, choice.note(), System.nanoTime() - start, bytes));
    table.placed(new CachedTable.Placement(assignment.owners(), outcome.places()));
    return outcome;
  }

  /** A stage's outcome, and which rank had each partition. */
  private record Placed(Outcome outcome, CachedTable.Placement placement) {
    ExecutorLocation placeOf(int partition) {
      return placement.places().get(placement.owners()[partition]);
    }
  }

  private Placed onTables(SourceChoice choice, Function<int[], RankBody<Chunks>> plan)
      throws AttemptFailure {
    CachedTable cached = choice.cached();
    TableSource source = requireNonNull(choice.tables());
    Assignment assignment =
        source instanceof FilesSource files
            ? Assignment.balanced(files.sizes(), spec.ranks(), stage.warm())
            : assignCached(requireNonNull(cached));
    if (source instanceof CacheSource chosen) {
      // Assigning may have stored the table anew, which ends the lease that the choice has.
      source = requireNonNull(cached).source(chosen.selection());
    }
    Outcome outcome;
    try {
      outcome =
          stage.run(
              call,
              assignment,
              RankWork.onTables(source, assignment.shares(), plan.apply(assignment.owners())),
              new MetricsCollector(context, noteOn(choice), 0, noBytes()));
    } catch (AttemptFailure failure) {
      if (cached != null && failure.isRetriable() && !cached.isWhole()) {
        cached.dropRows();
      }
      throw failure;
    }
    CachedTable.Placement placement =
        new CachedTable.Placement(assignment.owners(), outcome.places());
    Optional.ofNullable(cached).ifPresent(table -> table.placed(placement));
    return new Placed(outcome, placement);
  }

  /** Sends ranks to the GPUs that they last left their partitions on. It first stores the table. */
  private Assignment assignCached(CachedTable table) throws AttemptFailure {
    Optional<CachedTable.Placement> known = table.placement(spec.ranks());
    if (known.isPresent()) {
      return new Assignment(
          known.get().owners(), known.get().places().stream().map(Optional::of).toList());
    }
    List<Manifest<PieceSummary.Size>> manifests = table.manifests().orElse(null);
    if (manifests == null) {
      if (!table.isWhole()) {
        // Spark's own reads may have stored some partitions, from another run of the input.
        table.dropRows();
      }
      try {
        manifests =
            pack.run(call.name(), table.blocks(), byte[].class, CacheBodies.size()).manifests();
      } catch (AttemptFailure | RuntimeException e) {
        table.dropRows();
        throw e;
      }
      table.loaded(manifests);
    }
    return assign(manifests, true);
  }

  private Assignment assign(List<? extends Manifest<?>> manifests, boolean balance) {
    int perExecutor =
        cluster.awaitSlots(spec.ranks(), call.profile(), spec.backend(), spec.settings().timeout());
    return Assignment.make(manifests, spec.ranks(), perExecutor, stage.warm(), balance);
  }

  private SourceChoice choose(Dataset<Row> planned) throws AttemptFailure {
    return pack.reading(() -> SourceChoice.of(planned, spec.obstacle()));
  }

  private SourceNote noteOn(SourceChoice choice) {
    CachedTable cached = choice.cached();
    if (cached == null
        || cached.ranks() == spec.ranks()
        || cached.placement(spec.ranks()).isPresent()) {
      return choice.note();
    }
    String why =
        "the table was cached for %s and this call has %d, so they reload it from the host's copy"
            .formatted(Messages.count(cached.ranks(), "rank"), spec.ranks());
    LOG.warn("{}: {}", call.name(), why);
    return choice.note().and(why);
  }

  private List<Long> noBytes() {
    return Collections.nCopies(spec.ranks(), 0L);
  }

  private static <T> RDD<T> packer(
      RDD<InternalRow> rows, boolean lasting, FrameProgram<T, ?> program) {
    return ScalaBridge.mapPartitions(
        rows, program.pieceType(), Heap.guard(all -> program.pack(all, lasting)));
  }
}
