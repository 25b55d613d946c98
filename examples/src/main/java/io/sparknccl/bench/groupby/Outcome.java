package io.sparknccl.bench.groupby;

import io.sparknccl.bench.Benchmark.Times;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;

/** A contestant's times for a work, or why it has none. */
record Outcome(Contestant contestant, Work work, @Nullable Times times, String failure) {
  /** A failure is kept and not thrown, so that one wrong answer does not cost a long run. */
  static Outcome of(Contestant contestant, Work work, Callable<Times> measurement) {
    try {
      return new Outcome(contestant, work, measurement.call(), "");
    } catch (Exception e) {
      if (System.getenv("SPARK_NCCL_LOG") != null) {
        e.printStackTrace(System.err);
      }
      return new Outcome(contestant, work, null, e.toString().split("\n\tat ", 2)[0]);
    }
  }
}
