package io.sparknccl.executors;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparknccl.ReduceOp;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.ml.CollectiveLogisticRegression;
import io.sparknccl.testing.Faults;
import io.sparknccl.testing.Sessions;
import java.io.File;
import java.util.Map;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.storage.StorageLevel;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Two 1 GB executors that behave as 8 GB ones do: the collector's regions have 4 MiB, and Spark
 * stores blocks in three fifths of the heap.
 */
@Tag("slow")
@Tag("full")
class LargeHeapTest extends OnSurvivingExecutors {
  private final CollectiveLogisticRegression onOneRank =
      new CollectiveLogisticRegression().setNumRanks(1).setMaxIter(2);

  LargeHeapTest() {
    super(
        Sessions.cluster(
            2,
            Map.of(
                "spark.memory.fraction",
                "0.83",
                "spark.rdd.compress",
                "false",
                "spark.executor.extraJavaOptions",
                "-ea -XX:+UseG1GC -XX:G1HeapRegionSize=4m")),
        2);
  }

  /** As one array, each partition of 2.2 MB would take a whole region. */
  @Test
  void aTableOfSmallPartitionsSpills() {
    Dataset<Row> table = group.cache(rows(700, 270));
    try {
      assertThat(table.selectExpr("count_if(features[999] = 1)").first().getLong(0))
          .isEqualTo(700 * 270 / 2);
    } finally {
      group.uncache(table);
    }
  }

  @Test
  void aFitTakesSmallPartitions() {
    assertThat(onOneRank.fit(rows(160, 530)).coefficients().apply(0)).isPositive();
  }

  /** Spark sends a stored partition by making a copy of all of it, which nothing counts. */
  @Test
  void anExecutorSendsAPartitionThatTakesMuchOfItsHeap() {
    JavaRDD<byte[]> cached = spark.range(0, 12_000, 1, 120).javaRDD().map(id -> new byte[100_000]);
    cached.persist(StorageLevel.MEMORY_AND_DISK()).count();
    try {
      assertThat(onOneRank.fit(rows(2, 40_000)).coefficients().apply(0)).isPositive();
    } finally {
      cached.unpersist(true);
    }
    // A copy that fails leaves its block locked for good.
    Faults.await(
        () ->
            Faults.onRanks(group, () -> SparkEnv.get().memoryManager().storageMemoryUsed()).stream()
                .allMatch(bytes -> Long.parseLong(bytes) < 50_000_000));
  }

  @Test
  void aTableOfLargePartitionsIsSentFromDiskAndNotComputedAgain() {
    Dataset<Row> table =
        group.cache(
            rows(2, 20_000)
                .selectExpr(
                    "features", "bigint(reflect('java.lang.System', 'nanoTime')) % 1000 t"));
    try {
      assertThat(Faults.onRanks(group, LargeHeapTest::hasLargeFile)).contains("true");
      Row total = table.selectExpr("sum(t)").first();
      assertThat(Sessions.group(spark, 1).allReduce(table, ReduceOp.SUM, "t").first())
          .isEqualTo(total);
    } finally {
      group.uncache(table);
    }
  }

  private static boolean hasLargeFile() {
    return ScalaBridge.callForSeq(
            SparkEnv.get().blockManager().diskBlockManager(), "getAllFiles", File.class)
        .stream()
        .anyMatch(file -> file.length() > 150_000_000);
  }

  private Dataset<Row> rows(int partitions, int rowsOfEach) {
    return spark
        .range(0, (long) partitions * rowsOfEach, 1, partitions)
        .selectExpr("id % 2 label", "array_repeat(double(id % 2), 1000) features");
  }
}
