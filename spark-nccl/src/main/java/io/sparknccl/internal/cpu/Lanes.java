package io.sparknccl.internal.cpu;

import io.sparknccl.internal.comm.RangeSplitter;
import java.util.Arrays;
import java.util.List;

/**
 * Spreads tiles over threads. Each <i>lane</i> takes a fixed range of them and has sums of its own,
 * which are added in order, so the same input gives the same bits.
 */
final class Lanes implements AutoCloseable {
  private final int threads;
  private final Runnable check;
  private final RangeSplitter splitter;
  private double[][] sums = {};

  /** Work on one tile. */
  interface Work {
    void run(Tile tile, double[] sums, Workspace scratch);
  }

  /**
   * @param check throws when the work should stop
   */
  Lanes(int threads, Runnable check) {
    this.threads = threads;
    this.check = check;
    this.splitter = new RangeSplitter(threads);
  }

  /** Returns the total of all lanes' sums, in an array that is valid until the next call. */
  double[] sum(List<Tile> tiles, int length, Work work) {
    long affordable = Runtime.getRuntime().maxMemory() / 8 / (8L * length + 1);
    int lanes = (int) Math.max(1, Math.min(Math.min(threads, affordable), tiles.size() / 2));
    if (sums.length != lanes || sums[0].length != length) {
      sums = new double[lanes][length];
    }
    splitter.run(
        tiles.size(),
        lanes,
        (lane, from, to) -> {
          Workspace scratch = new Workspace();
          Arrays.fill(sums[lane], 0);
          for (Tile tile : tiles.subList(from, to)) {
            check.run();
            work.run(tile, sums[lane], scratch);
          }
        });
    if (lanes > 1) {
      splitter.run(length, this::addLanes);
    }
    return sums[0];
  }

  @Override
  public void close() {
    splitter.close();
  }

  private void addLanes(int from, int to) {
    double[] total = sums[0];
    for (int lane = 1; lane < sums.length; lane++) {
      double[] own = sums[lane];
      for (int i = from; i < to; i++) {
        total[i] += own[i];
      }
    }
  }
}
