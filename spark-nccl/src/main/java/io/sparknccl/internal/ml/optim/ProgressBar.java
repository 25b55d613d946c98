package io.sparknccl.internal.ml.optim;

import io.sparknccl.internal.rendezvous.Messages;
import java.time.Duration;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.DoubleConsumer;
import java.util.function.LongSupplier;

/**
 * Says how far the models of a long call have come, in one line that replaces the one before.
 * Thread-safe.
 */
public final class ProgressBar {
  private static final Duration QUIET = Duration.ofSeconds(1);
  private static final Duration INTERVAL = Duration.ofMillis(200);
  private static final int WIDTH = 20;

  private final int models;
  private final Consumer<String> show;
  private final LongSupplier nanoClock;
  private final long start;

  // Guarded by this.
  private final Map<Object, Double> running = new HashMap<>();
  private int done;
  private String latest = "";
  private long due;

  public ProgressBar(int models, Consumer<String> show, LongSupplier nanoClock) {
    this.models = models;
    this.show = show;
    this.nanoClock = nanoClock;
    this.start = nanoClock.getAsLong();
    this.due = start + QUIET.toNanos();
  }

  /** Returns what takes a model's objective, once for each iteration from 0. */
  public DoubleConsumer follow(Object model, int maxIterations) {
    AtomicInteger iterations = new AtomicInteger();
    return objective -> note(model, iterations.getAndIncrement(), maxIterations, objective);
  }

  public synchronized void finish(Object model) {
    running.remove(model);
    done++;
  }

  /**
   * Shows the line, if it is time. The time left is a guess, which takes every model to make all
   * its iterations.
   */
  public synchronized void draw() {
    long now = nanoClock.getAsLong();
    if (now - due < 0) {
      return;
    }
    due = now + INTERVAL.toNanos();
    double share =
        (done + running.values().stream().mapToDouble(Double::doubleValue).sum()) / models;
    int filled = (int) (share * WIDTH);
    String left =
        share == 0
            ? ""
            : ", about %d s left"
                .formatted((long) Math.ceil((now - start) / 1e9 * (1 - share) / share));
    show.accept(
        "[%s%s] %d of %s%s%s"
            .formatted(
                "=".repeat(filled),
                " ".repeat(WIDTH - filled),
                done,
                Messages.count(models, "model"),
                latest,
                left));
  }

  private synchronized void note(Object model, int iteration, int maxIterations, double objective) {
    running.put(model, Math.min(1, iteration / Math.max(1.0, maxIterations)));
    latest = String.format(Locale.ROOT, ", iteration %d, objective %.6g", iteration, objective);
  }
}
