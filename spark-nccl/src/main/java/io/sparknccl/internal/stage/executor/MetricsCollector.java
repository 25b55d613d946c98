package io.sparknccl.internal.stage.executor;

import io.sparknccl.CallMetrics;
import io.sparknccl.Phase;
import io.sparknccl.RankMetrics;
import io.sparknccl.internal.comm.Meter;
import io.sparknccl.internal.rendezvous.Member;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.stage.source.SourceNote;
import io.sparknccl.internal.stage.storage.ExecutorLocation;
import java.io.Serializable;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.spark.SparkContext;
import org.apache.spark.util.CollectionAccumulator;
import org.apache.spark.util.LongAccumulator;
import org.jspecify.annotations.Nullable;

/** Carries the ranks' meters to the driver, and shows them in the Spark UI as accumulators. */
public final class MetricsCollector implements Serializable {
  private static final long serialVersionUID = 1;

  private final transient SourceNote source;
  private final transient List<Long> packedBytes;
  private final long packNanos;
  private final CollectionAccumulator<Report> reports;
  private final EnumMap<Phase, LongAccumulator> millis = new EnumMap<>(Phase.class);
  private final LongAccumulator collectiveBytes;

  private record Report(
      int rank, long nanos, Meter.Reading reading, @Nullable SourceDeclined declined)
      implements Serializable {}

  /**
   * @param packNanos 0 for a call without a pack job
   * @param packedBytes for each rank
   */
  public MetricsCollector(
      SparkContext context, SourceNote source, long packNanos, List<Long> packedBytes) {
    this.source = source;
    this.packedBytes = packedBytes;
    this.packNanos = packNanos;
    this.reports = context.collectionAccumulator();
    for (Phase phase : Phase.values()) {
      millis.put(phase, context.longAccumulator("spark-nccl " + name(phase) + " ms"));
    }
    this.collectiveBytes = context.longAccumulator("spark-nccl collective bytes");
  }

  /** Called once by each rank's task. */
  void report(int rank, long nanos, Meter meter, @Nullable SourceDeclined declined) {
    Meter.Reading reading = meter.read();
    reports.add(new Report(rank, nanos, reading, declined));
    millis.forEach(
        (phase, sum) ->
            sum.add((phase == Phase.PACK ? packNanos : reading.nanos(phase)) / 1_000_000));
    collectiveBytes.add(reading.bytes(Phase.COLLECTIVE));
  }

  /** Why the ranks declined the source, if they did. Called as {@link #metrics} is. */
  public Optional<SourceDeclined> declined() {
    // Ranks that only heard of it have an empty reason.
    return reports.value().stream()
        .map(Report::declined)
        .filter(Objects::nonNull)
        .max(Comparator.comparing(SourceDeclined::obstacle).thenComparing(SourceDeclined::reason));
  }

  /** Called on the driver, once the stage has succeeded. */
  public CallMetrics metrics(String call, String backend, List<ExecutorLocation> places) {
    long read = reports.value().stream().mapToLong(r -> r.reading().bytes(Phase.READ)).sum();
    boolean uploaded = source.equals(new SourceNote(SourceNote.CACHE, "")) && read > 0;
    return new OfCall(
        call,
        backend,
        uploaded ? source.and(Messages.size(read) + " of it was not on the ranks' GPUs") : source,
        reports.value().stream()
            .sorted(Comparator.comparingInt(Report::rank))
            .<RankMetrics>map(
                r -> new OfRank(r, places.get(r.rank()), packNanos, packedBytes.get(r.rank())))
            .toList());
  }

  private static String name(Phase phase) {
    return phase.name().toLowerCase(Locale.ROOT);
  }

  private record OfCall(String call, String backend, SourceNote note, List<RankMetrics> ranks)
      implements CallMetrics {
    @Override
    public String source() {
      return note.name();
    }

    @Override
    public String sourceReason() {
      return note.reason();
    }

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
              Collectors.joining(
                  "\n", call + " from " + note + ", slowest rank " + slowest().rank() + "\n", ""));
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
      return phase == Phase.PACK ? Long.signum(packNanos) : report.reading().count(phase);
    }

    @Override
    public String toString() {
      return Arrays.stream(Phase.values())
          .map(phase -> name(phase) + " " + time(phase).toMillis() + " ms")
          .collect(Collectors.joining(", ", new Member(rank(), executor(), host()) + ": ", ""));
    }
  }
}
