package io.sparknccl.bench;

import ai.rapids.cudf.Rmm;
import io.sparknccl.Batch;
import io.sparknccl.spark.RankFunction;
import io.sparknccl.spark.SparkCollectives;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** What a benchmark can tell of the memory in use. */
final class Footprint {
  private static final StructType BYTES = new StructType().add("bytes", "long");

  private Footprint() {}

  /** All that this process's live threads have allocated on the heap so far, freed or not. */
  static long allocatedHere() {
    com.sun.management.ThreadMXBean threads =
        (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    return Arrays.stream(threads.getThreadAllocatedBytes(threads.getAllThreadIds()))
        .map(bytes -> Math.max(0, bytes))
        .sum();
  }

  /** The most that any rank has held from cuDF's allocator since this was last asked. */
  static long devicePeak(SparkSession spark, SparkCollectives group) {
    RankFunction peak =
        rank -> {
          long bytes = Rmm.getScopedMaximumBytesAllocated();
          Rmm.resetScopedMaximumBytesAllocated();
          return Batch.fromRows(BYTES, List.of(RowFactory.create(bytes)));
        };
    return group.mapRanks(spark.emptyDataFrame(), BYTES, peak).collectAsList().stream()
        .mapToLong(row -> row.getLong(0))
        .max()
        .orElseThrow();
  }
}
