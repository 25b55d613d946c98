package io.sparknccl.internal.ml.optim;

import java.time.Duration;
import java.util.Locale;
import java.util.function.Consumer;
import java.util.function.DoubleConsumer;
import java.util.function.LongSupplier;

/** Logs a long fit's objective every few seconds. It takes one value for each iteration, from 0. */
public final class Progress implements DoubleConsumer {
  private static final Duration INTERVAL = Duration.ofSeconds(5);

  private final String name;
  private final int maxIterations;
  private final Consumer<String> log;
  private final LongSupplier nanoClock;
  private long lastLine;
  private int iteration;

  public Progress(String name, int maxIterations, Consumer<String> log, LongSupplier nanoClock) {
    this.name = name;
    this.maxIterations = maxIterations;
    this.log = log;
    this.nanoClock = nanoClock;
    this.lastLine = nanoClock.getAsLong();
  }

  @Override
  public void accept(double objective) {
    long now = nanoClock.getAsLong();
    if (now - lastLine >= INTERVAL.toNanos()) {
      lastLine = now;
      log.accept(
          String.format(
              Locale.ROOT,
              "%s: iteration %d of at most %d, objective %.8g",
              name,
              iteration,
              maxIterations,
              objective));
    }
    iteration++;
  }
}
