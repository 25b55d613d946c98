package io.sparknccl.executors;

import static io.sparknccl.ReduceOp.SUM;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.sparknccl.Batch;
import io.sparknccl.CollectiveException;
import io.sparknccl.Communicator;
import io.sparknccl.ml.CollectiveKMeans;
import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Faults;
import io.sparknccl.testing.Ranks;
import io.sparknccl.testing.Rows;
import io.sparknccl.testing.Sessions;
import java.io.File;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Observation;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF0;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Executors that end. Their workers start new ones. */
@Contract
@Tag("slow")
class LossesTest {
  private static final StructType COUNT = new StructType().add("rows", "long");

  private final SparkSession spark = Sessions.cluster();
  private final SparkCollectives all = Sessions.group(spark, Sessions.EXECUTORS);
  @TempDir File folder;

  /** Spark alone would redo only the lost part of this shuffle, and so lose and repeat rows. */
  @Test
  @Tag("full")
  void aLossWhilePackingLosesNoRowOfARandomShuffle() throws Exception {
    long victim = Faults.processes(all).get(0);
    File mark = new File(folder, "mark");
    UDF0<Integer> anywhere = () -> ThreadLocalRandom.current().nextInt();
    UDF1<Long, Long> deadly =
        id -> {
          // The victim holds a part of the shuffle and no packed partition, whose loss would show.
          if (ProcessHandle.current().pid() == victim) {
            Faults.await(() -> mark.getParentFile().list().length >= 20);
            Faults.haltOnce(mark);
            Faults.await(() -> false);
          }
          new File(mark.getParent(), "read-" + TaskContext.getPartitionId()).createNewFile();
          return id;
        };
    Observation seen = new Observation();
    Dataset<Row> shuffled =
        spark
            .range(0, 5000, 1, 12)
            .withColumn(
                "key", functions.udf(anywhere, DataTypes.IntegerType).asNondeterministic().apply())
            .repartition(24, functions.col("key"))
            .select(
                functions
                    .udf(deadly, DataTypes.LongType)
                    .asNondeterministic()
                    .apply(functions.col("id"))
                    .as("id"),
                functions.lit(1).as("one"))
            .observe(seen, functions.sum("one").as("rows"));
    assertThat(Rows.of(Sessions.group(spark, 2).allReduce(shuffled, SUM, "id", "one")))
        .containsExactly("(12497500,5000)");
    assertThat(Rows.observed(seen)).containsEntry("rows", 5000L);
    assertThat(mark).exists();
  }

  @Test
  void aLossInACollectiveMeansAFreshStartAndOnlyCheckpointedResultsSurvive() {
    Dataset<Row> plain = all.allGather(spark.range(3).toDF());
    spark.sparkContext().setCheckpointDir(new File(folder, "checkpoints").toString());
    Dataset<Row> kept;
    Dataset<Row> sliced;
    try {
      kept = all.allGather(spark.range(3).toDF());
      sliced = all.reduceByKey(spark.range(50).selectExpr("id k", "id"), List.of("k"), SUM, "id");
    } finally {
      spark.sparkContext().setCheckpointDir(null);
    }
    File mark = new File(folder, "mark");
    Dataset<Row> counts =
        all.mapRanks(
            spark.range(0, 1000, 1, 6).repartition(5, functions.rand()).toDF(),
            COUNT,
            rank -> {
              Communicator comm = rank.communicator();
              comm.barrier();
              if (comm.rank() == 1) {
                Faults.haltOnce(mark);
              }
              long[] rows = comm.allReduce(new long[] {rank.partition().rowCount()}, SUM);
              return Batch.fromRows(COUNT, List.of(RowFactory.create(rows[0])));
            });
    assertThat(mark).exists();
    assertThat(Rows.of(counts)).isEqualTo(Collections.nCopies(Sessions.EXECUTORS, "(1000)"));
    assertThatThrownBy(plain::count).hasMessageContaining("its executor was lost");
    assertThat(Rows.byPartition(kept))
        .isEqualTo(Collections.nCopies(Sessions.EXECUTORS, List.of("(0)", "(1)", "(2)")));
    assertThat(sliced.filter("k = id").collectAsList()).hasSize(50);
    SparkCollectives.release(sliced);
    SparkCollectives.release(kept);
    assertThat(new File(folder, "checkpoints").listFiles()[0]).isEmptyDirectory();
  }

  @Test
  void aLossDuringAFitGivesTheSameModel() {
    File mark = new File(folder, "mark");
    CollectiveKMeans estimator = FaultsTest.longFit().setMaxIter(60);
    double expected = estimator.fit(FaultsTest.points(spark)).summary().trainingCost();
    Faults.whenInside(all, ".Lockstep", () -> Faults.haltOnce(mark));
    assertThat(estimator.fit(FaultsTest.points(spark)).summary().trainingCost())
        .isCloseTo(expected, within(1e-8));
    assertThat(mark).exists();
  }

  @Test
  @Tag("full")
  void whenRetriesRunOutTheFirstLossIsReported() {
    Faults.processes(all);
    File first = new File(folder, "first");
    File second = new File(folder, "second");
    Ranks.Body body =
        comm -> {
          int victim = first.exists() ? 0 : 1;
          comm.barrier();
          if (comm.rank() == victim) {
            Faults.haltOnce(victim == 1 ? first : second);
          }
          comm.barrier();
        };
    try (SparkCollectives group = Sessions.group(spark, 2, Map.of("spark.nccl.retries", "1"))) {
      assertThatThrownBy(() -> Ranks.run(group, body))
          .isInstanceOf(CollectiveException.class)
          .hasMessageFindingMatch(
              "^Cannot finish: rank 1 \\(executor \\d+, host [^)]+\\) was lost");
    }
    assertThat(second).exists();
    assertThat(Faults.processes(all)).doesNotHaveDuplicates();
  }

  /** Spark lists an executor that it is removing, and counts none of its slots. */
  @Test
  @Tag("full")
  void aRetryWaitsForTheReplacementOfAKilledExecutor() {
    File mark = new File(folder, "mark");
    String victim = Faults.onRanks(all, () -> SparkEnv.get().executorId()).get(0);
    CompletableFuture<Void> killer =
        CompletableFuture.runAsync(
            () -> {
              Faults.await(mark::exists);
              assertThat(spark.sparkContext().killAndReplaceExecutor(victim)).isTrue();
            });
    Ranks.run(
        all,
        comm -> {
          if (SparkEnv.get().executorId().equals(victim)) {
            mark.createNewFile();
            Faults.await(() -> false);
          }
          comm.barrier();
        });
    killer.join();
  }
}
