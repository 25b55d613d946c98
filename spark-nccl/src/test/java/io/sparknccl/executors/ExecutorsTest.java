package io.sparknccl.executors;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparknccl.Batch;
import io.sparknccl.ReduceOp;
import io.sparknccl.spark.RankContext;
import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Ranks;
import io.sparknccl.testing.Rows;
import io.sparknccl.testing.Sessions;
import java.io.File;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.apache.spark.BarrierTaskContext;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.MapPartitionsFunction;
import org.apache.spark.resource.ResourceProfileBuilder;
import org.apache.spark.resource.TaskResourceRequests;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF0;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.LongAccumulator;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledIfSystemProperty;
import org.junit.jupiter.api.io.TempDir;

/** What only real executor processes can show. */
@Contract
@Tag("executors")
class ExecutorsTest {
  private static final StructType TEXT = new StructType().add("text", "string");

  private final SparkSession spark = Sessions.cluster();

  /** With Kryo a partition without rows has no bytes, and Spark takes such a reply for a miss. */
  @Test
  void emptyPartitionsCanBeReadFromAnotherExecutor() {
    SparkSession cluster = Sessions.cluster();
    SparkCollectives all = Sessions.group(cluster, Sessions.EXECUTORS);
    LongAccumulator reads = cluster.sparkContext().longAccumulator();
    Dataset<Row> input =
        cluster
            .range(0, 1, 1, 9)
            .mapPartitions(
                (MapPartitionsFunction<Long, Long>)
                    ids -> {
                      reads.add(1);
                      return ids;
                    },
                Encoders.LONG())
            .toDF();
    Dataset<Row> table = all.cache(input);
    assertThat(Rows.of(table.coalesce(1))).containsExactly("(0)");
    Dataset<Row> echoed = all.mapRanks(table, table.schema(), RankContext::partition);
    assertThat(Rows.of(echoed.coalesce(1))).containsExactly("(0)");
    assertThat(reads.value()).isEqualTo(9);
    all.uncache(table);
  }

  @Test
  void theDefaultIsOneRankOnEachExecutor() {
    try (SparkCollectives group = SparkCollectives.builder(spark).build()) {
      assertThat(group.ranks()).isEqualTo(Sessions.EXECUTORS);
      assertThat(onRanks(group, rank -> SparkEnv.get().executorId())).doesNotHaveDuplicates();
      checkAllCalls(group, spark.range(0, 1000, 1, 11).toDF());
    }
  }

  @Test
  void thereMayBeMoreExecutorsThanRanks() {
    checkAllCalls(Sessions.group(spark, 2), spark.range(0, 1000, 1, 12).toDF());
  }

  @Test
  void allBlocksMayBeOnOneExecutor() {
    checkAllCalls(Sessions.group(spark, Sessions.EXECUTORS), spark.range(0, 1000, 1, 1).toDF());
  }

  @Test
  void theExecutorThatARankPrefersMayBeBusy(@TempDir Path folder) throws Exception {
    SparkCollectives group = Sessions.group(spark, Sessions.EXECUTORS - 1);
    String preferred = onRanks(group, rank -> SparkEnv.get().executorId()).get(0);
    File started = folder.resolve("started").toFile();
    File stop = folder.resolve("stop").toFile();
    // One task on every executor; the one on rank 0's stays.
    Future<Void> hog =
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(List.of(), Sessions.EXECUTORS)
            .foreachPartitionAsync(
                nothing -> {
                  while (SparkEnv.get().executorId().equals(preferred) && !stop.exists()) {
                    started.createNewFile();
                    Thread.sleep(20);
                  }
                });
    try {
      while (!started.exists()) {
        Thread.sleep(20);
      }
      checkAllCalls(group, spark.range(0, 1000, 1, 7).toDF());
      assertThat(onRanks(group, rank -> SparkEnv.get().executorId())).doesNotContain(preferred);
      Ranks.run(
          group,
          comm -> {
            long[] fromLast = {comm.rank()};
            comm.broadcast(comm.wrap(fromLast), comm.size() - 1);
            assertThat(fromLast).containsExactly(comm.size() - 1);
            assertThat(comm.allGather(new long[] {BarrierTaskContext.get().partitionId()}))
                .isSorted()
                .startsWith(0)
                .doesNotHaveDuplicates();
          });
    } finally {
      stop.createNewFile();
    }
    hog.get();
  }

  @Test
  void aCommunicatorStaysWarmUntilItsGroupCloses() {
    Sessions.closeGroups();
    List<String> warm;
    try (SparkCollectives group = SparkCollectives.builder(spark).build()) {
      warm = onRanks(group, ExecutorsTest::engineThreads);
      checkAllCalls(group, spark.range(0, 1000, 1, 9).toDF());
      assertThat(onRanks(group, ExecutorsTest::engineThreads))
          .isEqualTo(warm)
          .noneMatch(String::isEmpty);
    }
    try (SparkCollectives next = SparkCollectives.builder(spark).build()) {
      assertThat(onRanks(next, ExecutorsTest::engineThreads))
          .doesNotContainAnyElementsOf(warm)
          .noneMatch(ids -> ids.contains(","));
    }
  }

  @Test
  void packingAsksForNoGpuUnlessTheInputDoes() {
    JavaRDD<Row> gpusSeen =
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(List.of(1, 2), 2)
            .map(i -> RowFactory.create(TaskContext.get().resourcesJMap().size()));
    StructType schema = new StructType().add("gpus", "int");
    SparkCollectives group = Sessions.group(spark, 2);
    assertThat(
            Rows.of(group.allReduce(spark.createDataFrame(gpusSeen, schema), ReduceOp.SUM, "gpus")))
        .containsExactly("(0)");
    gpusSeen.withResources(
        new ResourceProfileBuilder()
            .require(new TaskResourceRequests().cpus(1).resource("gpu", 1))
            .build());
    assertThat(
            Rows.of(group.allReduce(spark.createDataFrame(gpusSeen, schema), ReduceOp.SUM, "gpus")))
        .containsExactly("(2)");
  }

  @Test
  @DisabledIfSystemProperty(named = "sparknccl.test.backend", matches = "nccl")
  void assignedGpusThatDoNotWorkAreAnErrorAndNeverAFallback() {
    try (SparkCollectives group =
        SparkCollectives.builder(spark).backend("auto").ranks(2).build()) {
      assertThat(group.backend()).isEqualTo("nccl");
      assertThatThrownBy(() -> Ranks.run(group, comm -> {}))
          .hasMessageFindingMatch("Cannot (load NCCL|find a GPU)|are both on GPU");
    }
  }

  @Test
  void aUdfKeepsTheTasksGpuUnlessASettingSaysOtherwise() {
    UDF0<Integer> gpus = () -> TaskContext.get().resourcesJMap().size();
    Dataset<Row> input =
        spark
            .range(0, 2, 1, 2)
            .select(
                functions.udf(gpus, DataTypes.IntegerType).asNondeterministic().apply().as("gpus"));
    assertThat(Rows.of(Sessions.group(spark, 2).allReduce(input, ReduceOp.SUM, "gpus")))
        .containsExactly("(2)");
    try (SparkCollectives never = Sessions.group(spark, 2, Map.of("spark.nccl.pack.gpu", "false"));
        SparkCollectives always = Sessions.group(spark, 2, Map.of("spark.nccl.pack.gpu", "true"))) {
      assertThat(Rows.of(never.allReduce(input, ReduceOp.SUM, "gpus"))).containsExactly("(0)");
      assertThat(
              always.aggregate(
                  spark.range(0, 2, 1, 2).javaRDD(),
                  1,
                  (sums, id) -> sums[0] += TaskContext.get().resourcesJMap().size()))
          .containsExactly(2);
    }
  }

  private static void checkAllCalls(SparkCollectives group, Dataset<Row> ids) {
    List<String> rows = LongStream.range(0, 1000).mapToObj(id -> "(" + id + ")").toList();
    assertThat(Rows.of(group.allReduce(ids, ReduceOp.SUM, "id"))).containsExactly("(499500)");
    assertThat(Rows.byPartition(group.allGather(ids)))
        .isEqualTo(Collections.nCopies(group.ranks(), rows));
    assertThat(Rows.of(group.mapRanks(ids, ids.schema(), RankContext::partition)))
        .containsExactlyInAnyOrderElementsOf(rows);
  }

  private interface Probe extends Serializable {
    String read(RankContext rank);
  }

  private List<String> onRanks(SparkCollectives group, Probe probe) {
    return group
        .mapRanks(
            spark.emptyDataFrame(),
            TEXT,
            rank -> Batch.fromRows(TEXT, List.of(RowFactory.create(probe.read(rank)))))
        .collectAsList()
        .stream()
        .map(row -> row.getString(0))
        .toList();
  }

  /** Each communicator has one such thread. */
  private static String engineThreads(RankContext rank) {
    return Thread.getAllStackTraces().keySet().stream()
        .filter(thread -> thread.getName().equals("spark-nccl-" + rank.communicator().backend()))
        .map(thread -> SparkEnv.get().executorId() + "/" + thread.getId())
        .collect(Collectors.joining(","));
  }
}
