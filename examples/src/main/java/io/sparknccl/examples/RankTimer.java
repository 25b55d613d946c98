package io.sparknccl.examples;

import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import java.util.Arrays;

/** Times a call that all ranks make together. */
public final class RankTimer {
  private static final int LEAST_RUNS = 5;
  private static final int MOST_RUNS = 200_000;

  private RankTimer() {}

  /**
   * Repeats the call for about that long to warm up and as long again to measure, and returns the
   * slowest rank's median, in microseconds from launch to completion.
   */
  public static double median(Communicator comm, double seconds, Runnable call) {
    double micros = median(comm, LEAST_RUNS, call);
    for (int phase = 0; phase < 2; phase++) {
      micros =
          median(
              comm, (int) Math.max(LEAST_RUNS, Math.min(MOST_RUNS, seconds * 1e6 / micros)), call);
    }
    return micros;
  }

  private static double median(Communicator comm, int runs, Runnable call) {
    long[] nanos = new long[runs];
    for (int run = 0; run < runs; run++) {
      long start = System.nanoTime();
      call.run();
      nanos[run] = System.nanoTime() - start;
    }
    Arrays.sort(nanos);
    return comm.allReduce(new double[] {nanos[runs / 2] / 1e3}, ReduceOp.MAX)[0];
  }
}
