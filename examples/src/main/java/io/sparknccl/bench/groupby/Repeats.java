package io.sparknccl.bench.groupby;

import io.sparknccl.bench.Benchmark.Times;
import java.util.Arrays;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * How often a work is timed. Half of the limit may go to warming up, and no run starts after the
 * limit. If that leaves no timed run, the latest one stands for it.
 */
record Repeats(double warmUpSeconds, int runs, double limitSeconds) {
  /** Times {@code work}, and gives each of its results to {@code after}, off the clock. */
  <T> Times time(String name, Supplier<T> work, Consumer<T> after) {
    double first = once(work, after);
    double latest = first;
    double spent = first;
    while (spent < Math.min(first + warmUpSeconds * 1e3, limitSeconds * 1e3 / 2)) {
      latest = once(work, after);
      spent += latest;
    }
    double[] timed = new double[runs];
    int done = 0;
    while (done < runs && spent < limitSeconds * 1e3) {
      timed[done] = once(work, after);
      spent += timed[done++];
    }
    return Times.of(name, first, done == 0 ? new double[] {latest} : Arrays.copyOf(timed, done));
  }

  /** Computes every row and column, and stores none. */
  static Dataset<Row> write(Dataset<Row> result) {
    result.write().format("noop").mode("overwrite").save();
    return result;
  }

  private static <T> double once(Supplier<T> work, Consumer<T> after) {
    long start = System.nanoTime();
    T result = work.get();
    double millis = (System.nanoTime() - start) / 1e6;
    after.accept(result);
    return millis;
  }
}
