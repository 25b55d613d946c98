package io.sparknccl.internal.reduce;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Runs work on ranges of positions in parallel. Each position belongs to exactly one range. */
public final class RangeSplitter implements AutoCloseable {
  /** Below this a range takes less time than handing it over. */
  private static final int LEAST_POSITIONS = 1 << 16;

  public interface Work {
    void run(int from, int to);
  }

  private final int threads;
  private final ExecutorService helpers;

  public RangeSplitter(int threads) {
    this.threads = threads;
    this.helpers = Executors.newFixedThreadPool(threads);
  }

  public void run(int length, Work work) {
    int ranges = Math.max(1, Math.min(threads, length / LEAST_POSITIONS));
    List<CompletableFuture<?>> others = new ArrayList<>();
    for (int range = 1; range < ranges; range++) {
      int from = (int) ((long) length * range / ranges);
      int to = (int) ((long) length * (range + 1) / ranges);
      others.add(CompletableFuture.runAsync(() -> work.run(from, to), helpers));
    }
    work.run(0, length / ranges);
    others.forEach(CompletableFuture::join);
  }

  @Override
  public void close() {
    helpers.shutdown();
  }
}
