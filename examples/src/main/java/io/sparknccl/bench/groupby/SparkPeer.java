package io.sparknccl.bench.groupby;

import io.sparknccl.bench.Benchmark.Times;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Times Spark's own plans, with or without the Accelerator, under two sets of settings. */
record SparkPeer(Contestant contestant, SparkSession spark, Repeats repeats) {
  private static final Pattern CPU_AGGREGATE =
      Pattern.compile("\\b(Hash|ObjectHash|Sort)Aggregate\\b");

  /**
   * Settings for one large host: a single job, one wave of tasks after the shuffle, and hash tables
   * for medians and vectors, where Spark would sort from the 128th key on.
   */
  static void tune(SparkSession session) {
    session.conf().set("spark.sql.adaptive.enabled", false);
    session.conf().set("spark.sql.shuffle.partitions", session.sparkContext().defaultParallelism());
    session.conf().set("spark.sql.files.maxPartitionBytes", "256m");
    session.conf().set("spark.sql.objectHashAggregate.sortBased.fallbackThreshold", 1 << 20);
  }

  void run(List<Trial> trials, Consumer<Outcome> report) {
    SparkSession tuned = spark.newSession();
    tune(tuned);
    Map<Query, SparkSession> better = new EnumMap<>(Query.class);
    for (List<Trial> load : Trial.byLoad(trials)) {
      Trial first = load.get(0);
      for (SparkSession session : List.of(tuned, spark)) {
        session.read().parquet(first.path()).createOrReplaceTempView(first.query().table.view());
      }
      // Until it is dropped, this copy answers every scan of the files, in all sessions.
      Dataset<Row> table = tuned.read().parquet(first.path());
      if (first.input() == Input.CACHE) {
        Repeats.write(table.cache());
      }
      for (Trial trial : load) {
        // A cached table gets the settings that were better on its files.
        SparkSession known = better.get(trial.query());
        double least = Double.POSITIVE_INFINITY;
        for (SparkSession session : known == null ? List.of(tuned, spark) : List.of(known)) {
          Outcome outcome = Outcome.of(contestant, trial.work(), () -> time(session, trial, tuned));
          report.accept(outcome);
          if (outcome.times() != null && outcome.times().median() < least) {
            least = outcome.times().median();
            better.put(trial.query(), session);
          }
        }
      }
      table.unpersist(true);
    }
  }

  private Times time(SparkSession session, Trial trial, SparkSession tuned) {
    Query query = trial.query();
    if (isCached(query.on(session)) != (trial.input() == Input.CACHE)) {
      throw new IllegalStateException("Spark's plan does not read from " + trial.input() + ".");
    }
    String name = session.equals(tuned) ? "tuned" : "as configured";
    if (contestant == Contestant.ACCELERATOR) {
      // An adaptive plan shows the Accelerator's operators only once it has run.
      name += cpuShare(query.on(tuned).queryExecution().executedPlan().toString());
      trial.answer().check(query.on(session));
    }
    return repeats.time(name, () -> Repeats.write(query.on(session)), written -> {});
  }

  private static boolean isCached(Dataset<Row> query) {
    return query.queryExecution().withCachedData().toString().contains("InMemoryRelation");
  }

  private static String cpuShare(String plan) {
    if (!plan.contains("GpuScan") && !plan.contains("GpuInMemoryTableScan")) {
      throw new IllegalStateException("The Accelerator left the query to the CPU:\n" + plan);
    }
    return CPU_AGGREGATE.matcher(plan).find() ? "; it aggregates on the CPU" : "";
  }
}
