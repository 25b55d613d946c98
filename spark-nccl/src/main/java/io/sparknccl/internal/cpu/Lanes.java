package io.sparknccl.internal.cpu;

import io.sparknccl.internal.rendezvous.Daemons;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;

/**
 * Spreads tiles over threads. Each <i>lane</i> takes a fixed range of them and has sums of its own,
 * which are added in order, so the same input gives the same bits.
 */
final class Lanes implements AutoCloseable {
  private final int threads;
  private final Runnable check;
  private final ExecutorService helpers;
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
    this.helpers =
        Executors.newFixedThreadPool(threads, body -> Daemons.create("spark-nccl-cpu", body));
  }

  /** Returns the total of all lanes' sums, in an array that is valid until the next call. */
  double[] sum(List<Tile> tiles, int length, Work work) {
    long affordable = Runtime.getRuntime().maxMemory() / 8 / (8L * length + 1);
    int lanes = (int) Math.max(1, Math.min(Math.min(threads, affordable), tiles.size() / 2));
    if (sums.length != lanes || sums[0].length != length) {
      sums = new double[lanes][length];
    }
    run(
        lanes,
        lane -> {
          Workspace scratch = new Workspace();
          Arrays.fill(sums[lane], 0);
          for (Tile tile :
              tiles.subList(part(tiles.size(), lane, lanes), part(tiles.size(), lane + 1, lanes))) {
            check.run();
            work.run(tile, sums[lane], scratch);
          }
        });
    int adders = Math.max(1, Math.min(lanes, length >> 16));
    run(adders, adder -> addLanes(part(length, adder, adders), part(length, adder + 1, adders)));
    return sums[0];
  }

  @Override
  public void close() {
    helpers.shutdown();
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

  private void run(int count, IntConsumer job) {
    CompletableFuture<?>[] others =
        IntStream.range(1, count)
            .mapToObj(index -> CompletableFuture.runAsync(() -> job.accept(index), helpers))
            .toArray(CompletableFuture<?>[]::new);
    job.accept(0);
    CompletableFuture.allOf(others).join();
  }

  private static int part(int length, int index, int parts) {
    return (int) ((long) length * index / parts);
  }
}
