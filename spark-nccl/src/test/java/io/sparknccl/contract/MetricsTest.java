package io.sparknccl.contract;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparknccl.Batch;
import io.sparknccl.CallMetrics;
import io.sparknccl.Phase;
import io.sparknccl.RankMetrics;
import io.sparknccl.ReduceOp;
import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Faults;
import io.sparknccl.testing.Sessions;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerJobStart;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;

@Contract
class MetricsTest {
  @Test
  void theSlowestRankAndEveryRanksBytesAreKnownAndShownInTheUi() {
    SparkSession spark = Sessions.contract();
    Map<String, Object> accumulators = new ConcurrentHashMap<>();
    List<String> jobs = new CopyOnWriteArrayList<>();
    SparkListener listener =
        new SparkListener() {
          @Override
          public void onJobStart(SparkListenerJobStart job) {
            jobs.add(job.properties().getProperty("spark.job.description", ""));
          }

          @Override
          public void onStageCompleted(SparkListenerStageCompleted stage) {
            scala.collection.Iterator<org.apache.spark.scheduler.AccumulableInfo> all =
                stage.stageInfo().accumulables().valuesIterator();
            while (all.hasNext()) {
              org.apache.spark.scheduler.AccumulableInfo one = all.next();
              accumulators.put(one.name().get(), one.value().get());
            }
          }
        };
    spark.sparkContext().addSparkListener(listener);
    try (SparkCollectives group = SparkCollectives.builder(spark).ranks(2).build()) {
      assertThat(group.lastMetrics()).isEmpty();
      Dataset<Row> ids = spark.range(0, 1000, 1, 2).toDF();
      group.mapRanks(
          ids,
          ids.schema(),
          rank -> {
            Thread.sleep(1000L * rank.communicator().rank());
            rank.communicator().allReduce(new double[1000], ReduceOp.SUM);
            return Batch.empty(rank.partition().schema());
          });
      CallMetrics metrics = group.lastMetrics().orElseThrow();
      assertThat(metrics.slowest().rank()).isEqualTo(1);
      assertThat(metrics.ranks().get(0).time(Phase.COLLECTIVE))
          .isGreaterThan(metrics.ranks().get(1).time(Phase.COLLECTIVE));
      for (RankMetrics rank : metrics.ranks()) {
        assertThat(Stream.of(Phase.UPLOAD, Phase.COLLECTIVE, Phase.DOWNLOAD).map(rank::bytes))
            .containsOnly(8000L);
        assertThat(rank.bytes(Phase.PACK)).isBetween(4000L, 5000L);
      }
      Faults.await(
          () -> Long.valueOf(16_000).equals(accumulators.get("spark-nccl collective bytes")));
      assertThat(accumulators).containsKeys("spark-nccl collective ms");
      assertThat(jobs)
          .contains("spark-nccl mapRanks: pack", "spark-nccl mapRanks on " + Sessions.BACKEND);
    } finally {
      spark.sparkContext().removeSparkListener(listener);
    }
  }
}
