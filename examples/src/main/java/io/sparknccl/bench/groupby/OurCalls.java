package io.sparknccl.bench.groupby;

import io.sparknccl.CallMetrics;
import io.sparknccl.Phase;
import io.sparknccl.RankMetrics;
import io.sparknccl.ReduceOp;
import io.sparknccl.bench.Benchmark.Times;
import io.sparknccl.bench.Sources;
import io.sparknccl.spark.SparkCollectives;
import java.io.PrintWriter;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * Times this library. On GPUs, every call must run there, from the source that its input names.
 *
 * @param groups builds a group with a session's settings
 */
record OurCalls(
    SparkSession spark,
    Function<SparkSession, SparkCollectives> groups,
    boolean onGpus,
    Repeats repeats,
    PrintWriter out) {
  void run(List<Trial> trials, Consumer<Outcome> report) {
    for (List<Trial> load : Trial.byLoad(trials)) {
      Trial first = load.get(0);
      SparkSession session = session(first.input());
      // Closing the group frees its cached table, and so lets the next one resize the pool.
      try (SparkCollectives group = groups.apply(session)) {
        Dataset<Row> files = session.read().parquet(first.path());
        Dataset<Row> table = first.input() == Input.CACHE ? group.cache(files) : files;
        table.createOrReplaceTempView(first.query().table.view());
        for (Trial trial : load) {
          Outcome outcome =
              Outcome.of(Contestant.OURS, trial.work(), () -> time(group, session, trial));
          report.accept(outcome);
          if (outcome.times() != null && isOurs(trial.query())) {
            print(group.lastMetrics().orElseThrow());
          }
        }
      }
    }
  }

  private SparkSession session(Input input) {
    SparkSession session = spark.newSession();
    session.conf().set("spark.nccl.fallback", !onGpus);
    if (input == Input.ROWS) {
      session.conf().set("spark.nccl.source", "rows");
    } else if (input == Input.CAPPED) {
      session.conf().set("spark.nccl.gpu.memory", Input.POOL_BYTES);
    }
    return session;
  }

  private Times time(SparkCollectives group, SparkSession session, Trial trial) {
    Query query = trial.query();
    Supplier<Dataset<Row>> call =
        () ->
            query == Query.VECTORS
                ? group.reduceByKey(
                    session.sql(query.sql), List.of("key"), ReduceOp.AVG, "features")
                : group.aggregate(query.on(session));
    Consumer<Dataset<Row>> finish =
        result -> {
          SparkCollectives.release(result);
          if (onGpus) {
            Sources.require(source(trial.input()), group.lastMetrics().orElseThrow());
          }
        };
    Dataset<Row> checked = call.get();
    trial.answer().check(checked);
    finish.accept(checked);
    String name = isOurs(query) ? "on " + group.backend() : "run by Spark";
    return repeats.time(name, () -> Repeats.write(call.get()), finish);
  }

  private boolean isOurs(Query query) {
    return onGpus || query == Query.VECTORS;
  }

  private static String source(Input input) {
    return switch (input) {
      case PARQUET, CAPPED -> "files";
      case CACHE -> "cache";
      case ROWS -> "rows";
    };
  }

  private void print(CallMetrics metrics) {
    metrics.toString().lines().forEach(line -> out.println("    " + line));
    for (RankMetrics rank : metrics.ranks()) {
      out.printf("    rank %d took %d ms", rank.rank(), rank.total().toMillis());
      if (metrics.ranks().size() > 1) {
        out.printf(
            ", and exchanged %d bytes in %d launches",
            rank.bytes(Phase.COLLECTIVE), rank.count(Phase.COLLECTIVE));
      }
      out.println();
    }
  }
}
