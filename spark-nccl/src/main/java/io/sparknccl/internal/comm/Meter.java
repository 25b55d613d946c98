package io.sparknccl.internal.comm;

import io.sparknccl.Phase;
import java.io.Serializable;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.stream.IntStream;

/** Adds up a rank's time, bytes and events for each phase. Thread-safe. */
public final class Meter {
  private static final int PHASES = Phase.values().length;

  private final AtomicLongArray sums = new AtomicLongArray(3 * PHASES);

  /** What a meter showed. */
  @SuppressWarnings("ArrayRecordComponent") // Readings are never compared.
  public record Reading(long[] sums) implements Serializable {
    public long nanos(Phase phase) {
      return sums[at(phase)];
    }

    public long bytes(Phase phase) {
      return sums[at(phase) + 1];
    }

    public long count(Phase phase) {
      return sums[at(phase) + 2];
    }
  }

  /** Records an event that began at that {@link System#nanoTime} and has just ended. */
  public void add(Phase phase, long startNanos, long bytes) {
    addTime(phase, startNanos);
    addBytes(phase, bytes);
    sums.incrementAndGet(at(phase) + 2);
  }

  /** Records more time for an event that is counted already. */
  public void addTime(Phase phase, long startNanos) {
    sums.addAndGet(at(phase), System.nanoTime() - startNanos);
  }

  /** Records more bytes for an event that is counted already. */
  public void addBytes(Phase phase, long bytes) {
    sums.addAndGet(at(phase) + 1, bytes);
  }

  public Reading read() {
    return new Reading(IntStream.range(0, sums.length()).mapToLong(sums::get).toArray());
  }

  @SuppressWarnings("EnumOrdinal") // Readings never leave the application that made them.
  private static int at(Phase phase) {
    return 3 * phase.ordinal();
  }
}
