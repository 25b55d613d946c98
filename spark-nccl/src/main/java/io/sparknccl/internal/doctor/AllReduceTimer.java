package io.sparknccl.internal.doctor;

import io.sparknccl.Buffer;
import io.sparknccl.Communicator;
import io.sparknccl.ElementType;
import io.sparknccl.ReduceOp;
import java.util.Arrays;
import java.util.List;

/** The doctor's checked and timed all-reduce. */
public final class AllReduceTimer {
  private static final int TIMED_RUNS = 5;

  private AllReduceTimer() {}

  /** Returns the milliseconds for 1 KiB and for 16 MiB. */
  public static List<Double> run(Communicator comm) {
    return List.of(time(comm, 128), time(comm, 2 << 20));
  }

  /** Returns the median, in milliseconds. */
  private static double time(Communicator comm, int count) {
    double[] values = new double[count];
    Arrays.fill(values, comm.rank() + 1);
    double[] millis = new double[TIMED_RUNS];
    try (Buffer send = comm.allocate(ElementType.FLOAT64, count);
        Buffer sum = comm.allocate(ElementType.FLOAT64, count)) {
      send.copyFrom(values);
      for (int run = 0; run < TIMED_RUNS; run++) {
        long start = System.nanoTime();
        comm.allReduce(send, sum, ReduceOp.SUM);
        millis[run] = (System.nanoTime() - start) / 1e6;
      }
      sum.copyTo(values);
    }
    if (Arrays.stream(values).anyMatch(value -> value != comm.size() * (comm.size() + 1.0) / 2)) {
      throw new IllegalStateException("the all-reduce gave a wrong sum");
    }
    Arrays.sort(millis);
    return millis[TIMED_RUNS / 2];
  }
}
