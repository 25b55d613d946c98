package io.sparknccl.bench.groupby;

import io.sparknccl.bench.Benchmark.Times;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;

/** Prints each outcome as it comes, so that a run which is cut short leaves them, and a summary. */
final class Report {
  private static final String LINE = "%-12s %-17s %9s %9s %9s %9s  %s%n";
  private static final List<Contestant> PEERS =
      List.of(Contestant.SPARK, Contestant.ACCELERATOR, Contestant.DUCKDB);

  private final PrintWriter out;
  private final Medians medians = new Medians();
  private final List<String> failures = new ArrayList<>();

  Report(PrintWriter out) {
    this.out = out;
  }

  void printHeading() {
    out.printf("%n" + LINE, "ms", "", "first", "median", "least", "most", "");
  }

  void add(Outcome outcome) {
    Times times = outcome.times();
    if (times == null) {
      fail(outcome.contestant() + " at " + outcome.work(), outcome.failure());
      return;
    }
    medians.add(outcome.contestant(), outcome.work(), times.median());
    out.printf(
        LINE,
        outcome.contestant(),
        outcome.work(),
        millis(times.first()),
        millis(times.median()),
        millis(times.least()),
        millis(times.most()),
        times.name());
  }

  void fail(String what, String why) {
    failures.add(what);
    out.println("FAILED: " + what + ": " + why);
  }

  /** Prints the medians side by side, with our speed-ups. */
  void printComparison() {
    out.printf("%n%-17s %10s", "median ms", Contestant.OURS);
    PEERS.forEach(peer -> out.printf(" %12s %8s", peer, "ratio"));
    out.println();
    List<Work> works = medians.ours();
    for (Work work : works) {
      out.printf("%-17s %10s", work, millis(medians.of(Contestant.OURS, work)));
      for (Contestant peer : PEERS) {
        out.printf(
            " %12s %8s", millis(medians.against(peer, work)), ratio(medians.speedUp(peer, work)));
      }
      out.println();
    }
    out.printf("%nGeometric means of q1 to q7%n");
    for (Input input : List.of(Input.PARQUET, Input.CACHE)) {
      out.printf("%-17s %10s", input, "");
      PEERS.forEach(peer -> out.printf(" %21s", ratio(medians.meanSpeedUp(peer, input))));
      out.println();
    }
  }

  void printTargets() {
    out.printf("%nTargets%n");
    for (Target target : Target.all(medians)) {
      out.printf(
          "%-52s %8s  at %-5s %2dx  %s%n",
          target.name(),
          ratio(target.found()),
          target.bound().name().toLowerCase(Locale.ROOT),
          target.limit(),
          target.verdict());
    }
  }

  /** Says whether anything failed, and returns the exit status. A missed target is no failure. */
  int finish() {
    out.println();
    out.println(
        failures.isEmpty()
            ? "Every result agreed with Spark's."
            : "FAILED: " + String.join("; ", failures));
    return failures.isEmpty() ? 0 : 1;
  }

  private static String millis(double value) {
    return String.format(Locale.ROOT, "%.1f", value);
  }

  private static String millis(Optional<Double> value) {
    return value.map(Report::millis).orElse("-");
  }

  private static String ratio(Optional<Double> value) {
    return value.map(ratio -> String.format(Locale.ROOT, "%.2fx", ratio)).orElse("-");
  }
}
