package io.sparknccl.executors;

import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.udf;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparknccl.executors.EvictionTest.SlowToWrite;
import io.sparknccl.internal.rendezvous.Daemons;
import io.sparknccl.internal.stage.storage.Stored;
import io.sparknccl.testing.Faults;
import io.sparknccl.testing.Ranks;
import io.sparknccl.testing.Sessions;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.apache.spark.SparkEnv;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.storage.RDDBlockId;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** One 1 GB executor with four cores, and partitions that each take a quarter of its heap. */
@Tag("slow")
@Tag("full")
class LargePartitionsTest extends OnSurvivingExecutors {
  LargePartitionsTest() {
    super(
        Sessions.cluster(
            1,
            Map.of(
                "spark.master",
                "local-cluster[1,4,1024]",
                "spark.executor.cores",
                "4",
                "spark.executor.extraJavaOptions",
                "-ea -XX:+UseG1GC",
                "spark.task.resource.gpu.amount",
                "0.25")),
        1);
  }

  @Test
  void fourTasksCacheThemAtOnce() {
    Column data =
        udf((UDF1<Long, byte[]>) id -> new byte[8000], DataTypes.BinaryType).apply(col("id"));
    for (int call = 0; call < 2; call++) {
      Dataset<Row> table = group.cache(spark.range(0, 375_000, 1, 12).withColumn("data", data));
      try {
        assertThat(table.selectExpr("sum(length(data))").first().getLong(0))
            .isEqualTo(3_000_000_000L);
      } finally {
        group.uncache(table);
      }
    }
  }

  @Test
  void cancellingEndsTheCopyToDisk() {
    int id = spark.sparkContext().newRddId();
    CompletableFuture<Void> call =
        CompletableFuture.runAsync(
            () -> {
              SparkSession.setActiveSession(spark);
              Ranks.run(
                  group,
                  comm ->
                      new Stored<>(id, SlowToWrite.class)
                          .write(0, Stream.generate(SlowToWrite::new).limit(2500).iterator()));
            },
            body -> Daemons.start("caller", body));
    try {
      Faults.await(
          () ->
              Arrays.stream(spark.sparkContext().env().blockManager().master().getStorageStatus())
                  .anyMatch(status -> status.rddBlocks().contains(new RDDBlockId(id, 0))));
      spark.sparkContext().cancelAllJobs();
      assertThatThrownBy(call::join).hasMessageContaining("cancellation of all jobs");
      // This waits for the rank's slot.
      assertThat(
              Faults.onRanks(
                  group,
                  () -> SparkEnv.get().blockManager().diskStore().contains(new RDDBlockId(id, 0))))
          .containsExactly("false");
    } finally {
      spark.sparkContext().unpersistRDD(id, true);
    }
  }
}
