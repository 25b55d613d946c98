package io.sparknccl.bench.groupby;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparknccl.bench.Benchmark.Times;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.Arrays;
import org.junit.jupiter.api.Test;

class ReportTest {
  private final StringWriter text = new StringWriter();
  private final Report report = new Report(new PrintWriter(text, true));

  @Test
  void theMeansAreGeometricAndTakeAPeersBestSettingsAndInput() {
    for (Query query : Arrays.copyOf(Query.values(), 7)) {
      add(Contestant.OURS, query, Input.PARQUET, 10);
      add(Contestant.OURS, query, Input.CACHE, 8);
      add(Contestant.SPARK, query, Input.PARQUET, query == Query.Q6 ? 12_800 : 100);
      add(Contestant.SPARK, query, Input.PARQUET, 99_000);
      add(Contestant.SPARK, query, Input.CACHE, 50_000);
      add(Contestant.ACCELERATOR, query, Input.PARQUET, 15);
      add(Contestant.ACCELERATOR, query, Input.CACHE, 12);
    }
    assertThat(summary())
        .contains(
            "q1, cache 8.0 100.0 12.50x 12.0 1.50x - -",
            "parquet 20.00x 1.50x -",
            "q1 to q7, parquet, over Spark 20.00x at least 15x met",
            "q1 to q7, cache, over Spark 25.00x at least 30x missed",
            "the worst of the 14 compared, over Spark 10.00x at least 1x met");
    assertThat(report.finish()).isZero();
  }

  @Test
  void aTargetNeedsAllItsMeasurements() {
    add(Contestant.OURS, Query.Q1, Input.PARQUET, 1);
    add(Contestant.SPARK, Query.Q1, Input.PARQUET, 100);
    add(Contestant.OURS, Query.VECTORS, Input.CACHE, 1);
    add(Contestant.SPARK, Query.VECTORS, Input.CACHE, 100);
    assertThat(summary())
        .contains(
            "q1 to q7, parquet, over Spark - at least 15x not measured",
            "vectors, cache, over Spark - at least 20x not measured");
  }

  @Test
  void theRowsSourceMeetsSparkOnParquetAndTheCappedPoolMeetsOurOwnTime() {
    add(Contestant.OURS, Query.Q1, Input.PARQUET, 10);
    add(Contestant.OURS, Query.Q1, Input.ROWS, 200);
    add(Contestant.OURS, Query.Q1, Input.CAPPED, 130);
    add(Contestant.OURS, Query.Q5, Input.PARQUET, 10);
    add(Contestant.OURS, Query.Q5, Input.CAPPED, 110);
    add(Contestant.SPARK, Query.Q1, Input.PARQUET, 100);
    assertThat(summary())
        .contains(
            "0.50x at least 1x missed", "13.00x at most 12x missed", "11.00x at most 12x met");
  }

  @Test
  void aFailureHasNoTimeAndFailsTheRun() {
    report.add(
        Outcome.of(
            Contestant.OURS,
            new Work(Query.Q10, Input.PARQUET),
            () -> {
              throw new IllegalStateException("wrong");
            }));
    add(Contestant.SPARK, Query.Q10, Input.PARQUET, 100);
    assertThat(report.finish()).isEqualTo(1);
    assertThat(summary())
        .contains("FAILED: spark-nccl at q10, parquet", "over Spark - at least 4x not measured")
        .doesNotContain("agreed");
  }

  /** The outcome takes the way that the Accelerator's do. */
  private void add(Contestant contestant, Query query, Input input, double millis) {
    Outcome outcome =
        Outcome.of(contestant, new Work(query, input), () -> new Times("", 0, millis, 0, 0));
    report.add(Json.read(Json.write(outcome), Outcome.class));
  }

  private String summary() {
    report.printComparison();
    report.printTargets();
    return text.toString().replaceAll(" +", " ");
  }
}
