package io.sparknccl.bench.groupby;

import io.sparknccl.bench.AcceleratorProcess;
import io.sparknccl.bench.DataFolder;
import io.sparknccl.cli.GroupCommand;
import io.sparknccl.cli.input.InputException;
import io.sparknccl.spark.SparkCollectives;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The flags of {@code bench groupby}, and the order of its steps. */
@Command(
    name = "groupby",
    showDefaultValues = true,
    sortOptions = false,
    description = "Time aggregate queries, beside Spark, the Accelerator and DuckDB.")
public final class GroupByBench extends GroupCommand {
  private static final long FULL_ROWS = 100_000_000;
  private static final long FULL_VECTORS = 2_000_000;

  /** With fewer, a group is likely to be constant, and Spark's corr then divides by zero. */
  private static final long LEAST_ROWS_OF_Q9 = 250_000;

  @Option(names = "--cases", paramLabel = "NAME", split = ",")
  List<Query> cases = List.of(Query.values());

  @Option(
      names = "--inputs",
      paramLabel = "NAME",
      split = ",",
      description =
          "Of the cases, cache leaves out q10 and TPC-H, rows takes q1, q3 and q10, and capped takes q1 and q5.")
  List<Input> inputs = List.of(Input.values());

  @Option(names = "--rows", paramLabel = "N", description = "Of both tables.")
  long rows = FULL_ROWS;

  @Option(names = "--vectors", paramLabel = "N")
  long vectors = FULL_VECTORS;

  @Mixin DataFolder dataFolder = new DataFolder();

  @Option(
      names = "--accelerator",
      paramLabel = "JAR",
      description = "Also time the RAPIDS Accelerator, with any --conf spark.rapids.*.")
  @Nullable Path accelerator;

  @Option(names = "--duckdb", paramLabel = "JAR", description = "Also time DuckDB's JDBC driver.")
  @Nullable Path duckDb;

  @Option(names = "--skip-spark", description = "Check against Spark, but do not time it.")
  boolean skipSpark;

  @Option(names = "--warm-up", paramLabel = "SECONDS", description = "For each measurement.")
  double warmUp = 2;

  @Option(names = "--runs", paramLabel = "N")
  int runs = 5;

  @Option(
      names = "--limit",
      paramLabel = "SECONDS",
      description = "After which a measurement starts no more runs. With 0 it has one.")
  double limit = 10;

  @Override
  protected int run(SparkSession spark, SparkCollectives group, PrintWriter out)
      throws IOException {
    List<Work> works = works();
    checkOptions(works);
    boolean onGpus = group.backend().equals("nccl");
    out.printf(
        "Spark %s on %d cores; %s%n",
        spark.version(), spark.sparkContext().defaultParallelism(), group);
    out.printf(
        "%d rows in each table, of which lineitem is generated here and not by dbgen;"
            + " %d vectors of %d with %d keys%n",
        rows, vectors, GroupByData.FEATURES, GroupByData.KEYS);
    Report report = new Report(out);
    Path folder = dataFolder.open();
    try {
      GroupByData data = new GroupByData(spark, folder, rows, vectors);
      List<Trial> trials = trials(data, works);
      report.printHeading();
      new OurCalls(
              spark,
              session -> cluster.group(session).ranks(group.ranks()).build(),
              onGpus,
              new Repeats(warmUp, runs, limit),
              out)
          .run(trials, report::add);
      timePeers(spark, trials(data, worksOfPeers(works)), report);
    } finally {
      dataFolder.close(folder);
    }
    if (onGpus) {
      report.printComparison();
      report.printTargets();
      if (rows != FULL_ROWS || vectors != FULL_VECTORS) {
        out.println("The targets are meant for the default sizes, which this run did not have.");
      }
    } else {
      out.printf("%nWithout GPUs, Spark ran our SQL queries, so there are no ratios or targets.%n");
    }
    return report.finish();
  }

  private void timePeers(SparkSession spark, List<Trial> trials, Report report) throws IOException {
    Repeats repeats = new Repeats(warmUp, runs, limit);
    if (!skipSpark) {
      new SparkPeer(Contestant.SPARK, spark, repeats).run(trials, report::add);
    }
    List<Trial> sql = trials.stream().filter(trial -> trial.query() != Query.VECTORS).toList();
    if (accelerator != null && !sql.isEmpty()) {
      try {
        AcceleratedSpark.run(
            new AcceleratorProcess(accelerator, cluster.settings),
            new AcceleratedSpark.Job(sql, repeats),
            report::add);
      } catch (IllegalStateException e) {
        report.fail(Contestant.ACCELERATOR.toString(), String.valueOf(e.getMessage()));
      }
    }
    if (duckDb != null) {
      try {
        new DuckDbPeer(duckDb, spark, repeats)
            .run(
                sql.stream().filter(trial -> trial.input() == Input.PARQUET).toList(), report::add);
      } catch (IllegalStateException e) {
        report.fail(Contestant.DUCKDB.toString(), String.valueOf(e.getMessage()));
      }
    }
  }

  private List<Work> works() {
    Set<Work> works = new TreeSet<>();
    for (Query query : cases) {
      for (Input input : inputs) {
        if (input.takes(query)) {
          works.add(new Work(query, input));
          if (input == Input.CAPPED) {
            works.add(new Work(query, Input.PARQUET));
          }
        }
      }
    }
    return List.copyOf(works);
  }

  private static List<Work> worksOfPeers(List<Work> ours) {
    return ours.stream().flatMap(work -> work.ofPeers().stream()).distinct().sorted().toList();
  }

  private static List<Trial> trials(GroupByData data, List<Work> works) throws IOException {
    List<Trial> trials = new ArrayList<>();
    for (Work work : works) {
      trials.add(Answers.trial(data, work));
    }
    return trials;
  }

  private void checkOptions(List<Work> works) {
    if (rows < 1 || vectors < 1 || runs < 1) {
      throw new InputException("Invalid options: use at least 1 row, 1 vector and 1 run.");
    }
    if (works.isEmpty()) {
      throw new InputException(
          "Invalid options: none of " + inputs + " takes any of " + cases + ".");
    }
    if (rows < LEAST_ROWS_OF_Q9 && cases.contains(Query.Q9)) {
      throw new InputException(
          "Invalid --rows %d: q9 needs %d. Use more, or leave it out of --cases."
              .formatted(rows, LEAST_ROWS_OF_Q9));
    }
    for (Path jar : new @Nullable Path[] {accelerator, duckDb}) {
      if (jar != null && !Files.isRegularFile(jar)) {
        throw new InputException("Cannot find the jar " + jar + ".");
      }
    }
  }
}
