package io.sparknccl.internal.stage.executor;

import io.sparknccl.CallMetrics;
import io.sparknccl.Phase;
import io.sparknccl.RankMetrics;
import io.sparknccl.internal.comm.Meter;
import io.sparknccl.internal.rendezvous.Member;
import io.sparknccl.internal.stage.storage.ExecutorLocation;
import java.io.Serializable;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import org.apache.spark.SparkContext;
import org.apache.spark.util.CollectionAccumulator;
import org.apache.spark.util.LongAccumulator;

/** Carries the ranks' meters to the driver, and shows them in the Spark UI as accumulators. */
public final class MetricsCollector implements Serializable {
  private static final long serialVersionUID = 1;

  private final long packNanos;
  private final CollectionAccumulator<Report> reports;
  private final EnumMap<Phase, LongAccumulator> millis = new EnumMap<>(Phase.class);
  private final LongAccumulator collectiveBytes;

  private record Report(int rank, long nanos, Meter.Reading reading) implements Serializable {}

  public MetricsCollector(SparkContext context, long packNanos) {
    this.packNanos = packNanos;
    this.reports = context.collectionAccumulator();
    for (Phase phase : Phase.values()) {
      millis.put(phase, context.longAccumulator("spark-nccl " + name(phase) + " ms"));
    }
    this.collectiveBytes = context.longAccumulator("spark-nccl collective bytes");
  }

  /** Called once by each rank's task. */
  void report(int rank, long nanos, Meter meter) {
    Meter.Reading reading = meter.read();
    reports.add(new Report(rank, nanos, reading));
    millis.forEach(
        (phase, sum) ->
            sum.add((phase == Phase.PACK ? packNanos : reading.nanos(phase)) / 1_000_000));
    collectiveBytes.add(reading.bytes(Phase.COLLECTIVE));
  }

  /** Called on the driver, once the stage has succeeded. */
  public CallMetrics metrics(String call, List<ExecutorLocation> places, List<Long> inputBytes) {
    return new OfCall(
        call,
        reports.value().stream()
            .sorted(Comparator.comparingInt(Report::rank))
            .<RankMetrics>map(
                r -> new OfRank(r, places.get(r.rank()), packNanos, inputBytes.get(r.rank())))
            .toList());
  }

  private static String name(Phase phase) {
    return phase.name().toLowerCase(Locale.ROOT);
  }

  private record OfCall(String call, List<RankMetrics> ranks) implements CallMetrics {
    @Override
    public RankMetrics slowest() {
      return Collections.max(
          ranks,
          Comparator.comparing(
              rank ->
                  rank.total().minus(rank.time(Phase.JOIN)).minus(rank.time(Phase.COLLECTIVE))));
    }

    @Override
    public String toString() {
      return ranks.stream()
          .map(Object::toString)
          .collect(
              Collectors.joining("\n", call + ", slowest rank " + slowest().rank() + "\n", ""));
    }
  }

  private record OfRank(Report report, ExecutorLocation place, long packNanos, long inputBytes)
      implements RankMetrics {
    @Override
    public int rank() {
      return report.rank();
    }

    @Override
    public String executor() {
      return place.executor();
    }

    @Override
    public String host() {
      return place.host();
    }

    @Override
    public Duration total() {
      return Duration.ofNanos(report.nanos());
    }

    @Override
    public Duration time(Phase phase) {
      return Duration.ofNanos(phase == Phase.PACK ? packNanos : report.reading().nanos(phase));
    }

    @Override
    public long bytes(Phase phase) {
      return phase == Phase.PACK ? inputBytes : report.reading().bytes(phase);
    }

    @Override
    public long count(Phase phase) {
      return phase == Phase.PACK ? 1 : report.reading().count(phase);
    }

    @Override
    public String toString() {
      return Arrays.stream(Phase.values())
          .map(phase -> name(phase) + " " + time(phase).toMillis() + " ms")
          .collect(Collectors.joining(", ", new Member(rank(), executor(), host()) + ": ", ""));
    }
  }
}
