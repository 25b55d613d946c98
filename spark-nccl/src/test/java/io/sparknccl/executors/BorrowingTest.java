package io.sparknccl.executors;

import static io.sparknccl.ReduceOp.SUM;
import static org.assertj.core.api.Assertions.assertThat;

import io.sparknccl.testing.Sessions;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeoutException;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerBlockUpdated;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF2;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockUpdatedInfo;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("slow")
@Tag("full")
class BorrowingTest {
  /**
   * Eight tasks' dense totals of the second column would not fit in the heap together. One that
   * stayed there after its task would fail the next task only now and then, so that is checked too.
   */
  @Test
  void tasksTakeTurnsForTheTotalsOfEveryColumn() throws TimeoutException {
    SparkSession spark =
        Sessions.cluster(
            1,
            Map.of(
                "spark.master",
                "local-cluster[1,8,1024]",
                "spark.executor.cores",
                "8",
                "spark.task.maxFailures",
                "1"));
    UDF2<Long, Integer, Vector> comb =
        (id, length) ->
            Vectors.sparse(
                length,
                IntStream.range(0, length / 200).map(i -> 200 * i + id.intValue()).toArray(),
                DoubleStream.generate(() -> 1).limit(length / 200).toArray());
    spark.udf().register("comb", comb, SQLDataTypes.VectorType());
    spark.conf().set("spark.nccl.pack.gpu", false);
    HeapAfterPacking heap = new HeapAfterPacking();
    spark.sparkContext().addSparkListener(heap);
    Dataset<Row> rows =
        spark.range(0, 160, 1, 8).selectExpr("comb(id, 200000) small", "comb(id, 18000000) large");
    Row sums = Sessions.group(spark, 1).allReduce(rows, SUM, "small", "large").first();
    assertThat(sums.<Vector>getAs(0).numNonzeros()).isEqualTo(160_000);
    assertThat(sums.<Vector>getAs(1).numNonzeros()).isEqualTo(14_400_000);
    spark.sparkContext().listenerBus().waitUntilEmpty();
    assertThat(heap.storedBytes).isBetween(0L, 10_000_000L);
  }

  private static final class HeapAfterPacking extends SparkListener {
    private final Map<BlockId, Long> blocks = new HashMap<>();
    volatile long storedBytes = -1;

    @Override
    public void onBlockUpdated(SparkListenerBlockUpdated event) {
      BlockUpdatedInfo block = event.blockUpdatedInfo();
      blocks.put(block.blockId(), block.storageLevel().useMemory() ? block.memSize() : 0);
    }

    @Override
    public void onStageCompleted(SparkListenerStageCompleted event) {
      if (event.stageInfo().numTasks() == 8) {
        storedBytes = blocks.values().stream().mapToLong(Long::longValue).sum();
      }
    }
  }
}
