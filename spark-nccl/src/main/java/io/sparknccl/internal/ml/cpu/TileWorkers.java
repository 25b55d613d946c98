package io.sparknccl.internal.ml.cpu;

import io.sparknccl.internal.comm.RangeSplitter;
import java.util.Arrays;
import java.util.List;

/**
 * Spreads tiles over threads. Each <i>worker</i> takes a fixed range of them and has sums of its
 * own, which are added in order, so the same input gives the same bits.
 */
public final class TileWorkers implements AutoCloseable {
  private final int threads;
  private final long spareBytes;
  private final Runnable check;
  private final RangeSplitter splitter;
  private double[][] sums = {};

  /** Work on one tile. */
  interface Work {
    void run(Tile tile, double[] sums, Workspace scratch);
  }

  /**
   * @param spareBytes what the sums of several workers may take
   * @param check throws when the work should stop
   */
  public TileWorkers(int threads, long spareBytes, Runnable check) {
    this.spareBytes = spareBytes;
    this.threads = threads;
    this.check = check;
    this.splitter = new RangeSplitter(threads);
  }

  /** Returns the total of all workers' sums, in an array that is valid until the next call. */
  double[] sum(List<Tile> tiles, int length, Work work) {
    long affordable = spareBytes / (8L * length + 1);
    int workers = (int) Math.max(1, Math.min(Math.min(threads, affordable), tiles.size() / 2));
    if (sums.length != workers || sums[0].length != length) {
      // The old sums go first, since both may be large.
      sums = new double[0][];
      sums = new double[workers][length];
    }
    splitter.run(
        tiles.size(),
        workers,
        (worker, from, to) -> {
          Workspace scratch = new Workspace();
          Arrays.fill(sums[worker], 0);
          for (Tile tile : tiles.subList(from, to)) {
            check.run();
            work.run(tile, sums[worker], scratch);
          }
        });
    if (workers > 1) {
      splitter.run(length, this::addWorkers);
    }
    return sums[0];
  }

  @Override
  public void close() {
    splitter.close();
  }

  private void addWorkers(int from, int to) {
    double[] total = sums[0];
    for (int worker = 1; worker < sums.length; worker++) {
      double[] own = sums[worker];
      for (int i = from; i < to; i++) {
        total[i] += own[i];
      }
    }
  }
}
