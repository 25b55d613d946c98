package io.sparknccl.executors;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ai.rapids.cudf.Cuda;
import io.sparknccl.CollectiveException;
import io.sparknccl.ReduceOp;
import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Faults;
import io.sparknccl.testing.Ranks;
import io.sparknccl.testing.Sessions;
import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Contract
@Tag("soak")
class MemorySoakTest {
  private final SparkSession spark = Sessions.cluster();

  private final SparkCollectives all = Sessions.group(spark, Sessions.EXECUTORS);

  @Test
  void twoHundredCallsLeaveNothingBehind() throws InterruptedException {
    try (SparkCollectives group = SparkCollectives.builder(spark).ranks(2).build()) {
      // Ranks move after a failure, and an executor loads kernels on first use.
      calls(all, 4);
      calls(group, 40);

      Map<String, Long> before = usage();
      calls(group, 200);
      Map<String, Long> after = usage();
      System.out.println("Before: " + before + "\nAfter: " + after);
      // Spark opens some connections late. A leak in each failing call would exceed these
      // allowances.
      Map<String, Integer> allowances = Map.of("threads", 4, "descriptors", 16);
      before.forEach(
          (what, amount) ->
              assertThat(after.get(what))
                  .as(what)
                  .isLessThanOrEqualTo(amount + allowances.getOrDefault(what, 48)));
    }
  }

  private void calls(SparkCollectives group, int count) {
    Dataset<Row> rows = spark.range(0, 4, 1, 2).selectExpr("array_repeat(double(id), 100000) v");
    JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
    int earlier = context.emptyRDD().id();
    for (int call = 0; call < count; call++) {
      if (call % 20 == 7) {
        assertThatThrownBy(
                () ->
                    Ranks.run(
                        group,
                        comm -> comm.allReduce(new double[(2 << 20) + comm.rank()], ReduceOp.SUM)))
            .isInstanceOf(CollectiveException.class);
      } else {
        SparkCollectives.release(
            call % 2 == 0 ? group.allReduce(rows, ReduceOp.SUM, "v") : group.allGather(rows));
      }
      // Looked at here, since the next garbage collection would have Spark free a leaked RDD.
      assertThat(context.getPersistentRDDs().keySet())
          .as("stored RDDs")
          .allMatch(id -> id < earlier);
    }
  }

  /** Totals over the driver and all executors. */
  private Map<String, Long> usage() throws InterruptedException {
    Map<String, Long> totals = new TreeMap<>();
    if (Sessions.ON_GPU) {
      // A pool keeps what it has until it has been idle for five seconds.
      Thread.sleep(7000);
      // This comes first, since the driver's first CUDA call opens some thirty descriptors.
      totals.put("device MiB", (Cuda.memGetInfo().total - Cuda.memGetInfo().free) >> 20);
    }
    List<String> collector = new ArrayList<>(Faults.onRanks(all, MemorySoakTest::read));
    collector.add(read());
    System.out.println("Descriptors: " + Faults.onRanks(all, MemorySoakTest::descriptors));
    List<String> names = List.of("threads", "descriptors", "heap MiB", "direct MiB");

    for (String reading : collector) {
      String[] numbers = reading.split(" ", -1);
      IntStream.range(0, numbers.length)
          .forEach(i -> totals.merge(names.get(i), Long.valueOf(numbers[i]), Long::sum));
    }

    return totals;
  }

  /** Counts them by kind, which tells a leak from a late start. */
  private static String descriptors() {
    Map<String, Integer> kinds = new TreeMap<>();
    for (File link : new File("/proc/self/fd").listFiles()) {
      try {
        String target = Files.readSymbolicLink(link.toPath()).toString();
        kinds.merge(target.replaceAll(":\\[\\d+]|^/(?!dev/).*\\.", ""), 1, Integer::sum);
      } catch (IOException closed) {
        kinds.merge("closed", 1, Integer::sum);
      }
    }
    return kinds.toString();
  }

  private static String read() {
    System.gc();
    long threads =
        Thread.getAllStackTraces().keySet().stream()
            .filter(thread -> thread.getName().matches("(spark-nccl|pool)-.*"))
            .count();
    long direct =
        ManagementFactory.getPlatformMXBeans(java.lang.management.BufferPoolMXBean.class).stream()
            .mapToLong(pool -> pool.getMemoryUsed())
            .sum();
    return threads
        + " "
        + new File("/proc/self/fd").list().length
        + " "
        + (ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed() >> 20)
        + " "
        + (direct >> 20);
  }
}
