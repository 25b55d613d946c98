package io.sparknccl.executors;

import static io.sparknccl.ReduceOp.SUM;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.sparknccl.Batch;
import io.sparknccl.CollectiveException;
import io.sparknccl.Communicator;
import io.sparknccl.internal.stage.driver.Cluster;
import io.sparknccl.ml.CollectiveLinearRegression;
import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Faults;
import io.sparknccl.testing.Ranks;
import io.sparknccl.testing.Rows;
import io.sparknccl.testing.Sessions;
import io.sparknccl.testing.Sources;
import io.sparknccl.testing.Standalone;
import java.io.File;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.apache.spark.BarrierTaskContext;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.SparkListenerTaskStart;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.io.TempDir;

/**
 * On a standalone cluster that starts with no executor. Each has two slots, so on NCCL only the
 * library keeps ranks apart. Spark speculates on any task that takes a second.
 */
@Tag("contract")
@Tag("slow")
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class DynamicAllocationTest {
  /** They need two executors. */
  private static final int RANKS = Sessions.ON_GPU ? 2 : 3;

  private static Standalone cluster;
  private static Map<String, String> settings;
  private static SparkSession spark;
  private static SparkCollectives group;
  private static Dataset<Row> table;

  @BeforeAll
  static void start(@TempDir Path folder) throws Exception {
    Sessions.stop();
    cluster = new Standalone(folder, 2);
    settings = new HashMap<>(cluster.settings());
    settings.put("spark.task.resource.gpu.amount", "0.5");
    settings.put("spark.speculation", "true");
    settings.put("spark.speculation.task.duration.threshold", "1s");
    settings.put("spark.speculation.quantile", "0.1");
    settings.put("spark.speculation.efficiency.enabled", "false");
    settings.put("spark.nccl.timeout", "120s");
    Map.of(
            "enabled", "true",
            "maxExecutors", "3",
            "shuffleTracking.enabled", "true",
            "shuffleTracking.timeout", "5s",
            "executorIdleTimeout", "5s",
            "cachedExecutorIdleTimeout", "5s")
        .forEach((key, value) -> settings.put("spark.dynamicAllocation." + key, value));
    spark = Sessions.cluster(0, settings);
    group = SparkCollectives.builder(spark).ranks(RANKS).build();
  }

  @AfterAll
  static void stop() {
    group.close();
    Sessions.stop();
    cluster.close();
  }

  private static int executors() {
    return new Cluster(spark.sparkContext()).executorIds().size();
  }

  private static Dataset<Row> line() {
    return new VectorAssembler()
        .setInputCols(new String[] {"id"})
        .setOutputCol("features")
        .transform(spark.range(0, 1000, 1, 4).selectExpr("id", "3d * id + 7 label"));
  }

  private static void assertAllIsRight() {
    assertThat(Rows.of(group.allReduce(line(), SUM, "id"))).containsExactly("(499500)");
    assertThat(Rows.of(Sources.took("cache", group, group.allReduce(table, SUM, "id"))))
        .containsExactly("(499500)");
    LinearRegressionModel model = new CollectiveLinearRegression().setNumRanks(RANKS).fit(table);
    assertThat(model.coefficients().apply(0)).isCloseTo(3, within(1e-9));
    assertThat(model.intercept()).isCloseTo(7, within(1e-6));
  }

  @Test
  @Order(1)
  void aColdClusterIsAskedForExecutors() {
    assertThat(executors()).isZero();
    try (SparkCollectives usual = SparkCollectives.builder(spark).build()) {
      assertThat(usual.ranks()).isEqualTo(1);
    }
    assertThat(Rows.of(group.allReduce(line(), SUM, "id"))).containsExactly("(499500)");
    try (SparkCollectives usual = SparkCollectives.builder(spark).build()) {
      assertThat(usual.ranks()).isEqualTo(2);
    }
    table = group.cache(line());
    assertAllIsRight();
    assertThat(
            Faults.onRanks(
                group,
                () ->
                    (TaskContext.get() instanceof BarrierTaskContext)
                        + " "
                        + TaskContext.get().cpus()))
        .containsOnly("false 1");
  }

  @Test
  @Order(2)
  void aSpeculativeCopyNeverJoins(@TempDir File folder) {
    List<String> ends = new CopyOnWriteArrayList<>();
    File enough = new File(folder, "enough");
    SparkListener listener =
        new SparkListener() {
          @Override
          public void onTaskEnd(SparkListenerTaskEnd event) {
            if (event.taskInfo().speculative()) {
              ends.add(event.taskInfo().status());
              assertThat(enough.mkdir()).isTrue();
            }
          }
        };
    StructType schema = new StructType().add("attempt", "int");
    spark.sparkContext().addSparkListener(listener);
    try {
      Dataset<Row> attempts =
          Sessions.group(spark, 1)
              .mapRanks(
                  spark.emptyDataFrame(),
                  schema,
                  rank -> {
                    int attempt = TaskContext.get().attemptNumber();
                    assertThat(new File(folder, "ran" + attempt).mkdir()).isTrue();
                    Faults.await(enough::exists);
                    return Batch.fromRows(schema, List.of(RowFactory.create(attempt)));
                  });
      assertThat(Rows.of(attempts)).containsExactly("(0)");
    } finally {
      spark.sparkContext().removeSparkListener(listener);
    }
    assertThat(folder.list()).containsExactlyInAnyOrder("ran0", "enough");
    assertThat(ends).containsExactly("KILLED");
  }

  @Test
  @Order(3)
  void oneRanksFailureEndsAllAndIsNotRetried(@TempDir File folder) {
    Ranks.run(group, Communicator::barrier);
    Faults.failsWithin(
            10,
            () ->
                Ranks.run(
                    group,
                    comm -> {
                      if (comm.rank() == 1) {
                        File.createTempFile("ran", "", folder);
                        throw new ArithmeticException("boom");
                      }
                      comm.barrier();
                    }))
        .hasMessageContainingAll("rank 1", "boom")
        .hasCauseInstanceOf(ArithmeticException.class);
    assertThat(folder.list()).hasSize(1);
    Faults.Action unpacking =
        () -> {
          throw new IllegalStateException("early");
        };
    Faults.failsWithin(10, () -> Ranks.run(group, new Faults.Ambush(1, unpacking).body()))
        .hasMessageContainingAll("rank 1", "early");
    Ranks.run(group, Communicator::barrier);
  }

  @Test
  @Order(4)
  void callsThatCompeteForTheSlotsAllFinish() {
    SparkCollectives other = Sessions.group(spark.newSession(), RANKS);
    List<CompletableFuture<List<String>>> calls =
        Stream.of(group, other, group, other)
            .map(
                own ->
                    CompletableFuture.supplyAsync(
                        () -> Rows.of(own.allReduce(line(), SUM, "id")),
                        work -> new Thread(work).start()))
            .toList();
    assertThat(calls).map(CompletableFuture::join).containsOnly(List.of("(499500)"));
  }

  @Test
  @Order(5)
  void aRankWaitsForAnExecutorThatAnotherJobFills(@TempDir File folder) throws Exception {
    Ranks.run(group, Communicator::barrier);
    File free = new File(folder, "free");
    String busy = new Cluster(spark.sparkContext()).executorIds().get(0);
    var other =
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(List.of(0, 1, 2, 3), 4)
            .foreachAsync(
                task -> {
                  File.createTempFile("started", "", folder);
                  Faults.await(() -> folder.list().length >= 4);
                  Faults.await(() -> free.exists() || !SparkEnv.get().executorId().equals(busy));
                });
    Faults.await(() -> folder.list().length >= 4);
    // Longer than Spark waits for the executor that a task prefers.
    CompletableFuture.delayedExecutor(8, TimeUnit.SECONDS).execute(free::mkdir);
    assertThat(Faults.processes(group).stream().distinct()).hasSize(2);
    other.get();
  }

  @Test
  @Order(6)
  void aKilledExecutorIsReplaced(@TempDir File folder) {
    File mark = new File(folder, "mark");
    Dataset<Row> echoed =
        group.mapRanks(
            table.select("id"),
            table.select("id").schema(),
            rank -> {
              Faults.haltOnce(mark);
              return rank.partition();
            });
    assertThat(mark).exists();
    assertThat(Rows.of(echoed)).hasSize(1000).doesNotHaveDuplicates();
    assertAllIsRight();
  }

  /**
   * Spark sizes the cluster by that count. Short tasks are often just starting at a cancellation.
   */
  @Test
  @Order(7)
  void cancelledJobsLeaveNoTaskPending() throws Exception {
    Ranks.run(group, Communicator::barrier);
    SparkContext context = spark.sparkContext();
    JavaRDD<Integer> rows = JavaSparkContext.fromSparkContext(context).parallelize(List.of(1), 500);
    for (int i = 0; i < 40; i++) {
      JavaFutureAction<Long> job = rows.countAsync();
      Thread.sleep(100);
      job.cancel(true);
    }
    // Spark handles this job after every cancellation.
    assertThat(rows.count()).isEqualTo(1);
    context.listenerBus().waitUntilEmpty();
    assertThat(
            context.executorAllocationManager().get().listener().pendingTasksPerResourceProfile(0))
        .isZero();
  }

  @Test
  @Order(8)
  void releasedExecutorsAreAskedForAgain() {
    Faults.await(() -> executors() == 0);
    assertAllIsRight();
  }

  /** What cancellations before the first call leave, made by telling Spark of late task starts. */
  @Test
  @Order(9)
  @Tag("full")
  void aCountThatIsAlreadyTooLowIsMadeUp() throws Exception {
    SparkContext context = spark.sparkContext();
    OneTask stage = new OneTask();
    context.listenerBus().waitUntilEmpty();
    context.addSparkListener(stage);
    JavaSparkContext.fromSparkContext(context).parallelize(List.of(1), 1).count();
    context.listenerBus().waitUntilEmpty();
    context.removeSparkListener(stage);
    Faults.await(() -> executors() == 0);

    var sparks = context.executorAllocationManager().get().listener();
    sparks.onStageSubmitted(stage.submitted);
    sparks.onTaskStart(stage.started);
    sparks.onStageCompleted(stage.completed);
    sparks.onTaskStart(stage.started);
    sparks.onTaskEnd(stage.ended);
    sparks.onTaskEnd(stage.ended);
    try {
      assertThat(sparks.pendingTasksPerResourceProfile(0)).isEqualTo(-1);
      assertThat(Rows.of(group.allReduce(line(), SUM, "id"))).containsExactly("(499500)");
      assertThat(executors()).isEqualTo(2);
    } finally {
      sparks.onStageCompleted(stage.completed);
    }
  }

  private static final class OneTask extends SparkListener {
    SparkListenerStageSubmitted submitted;
    SparkListenerTaskStart started;
    SparkListenerTaskEnd ended;
    SparkListenerStageCompleted completed;

    @Override
    public void onStageSubmitted(SparkListenerStageSubmitted event) {
      submitted = event;
    }

    @Override
    public void onTaskStart(SparkListenerTaskStart event) {
      started = event;
    }

    @Override
    public void onTaskEnd(SparkListenerTaskEnd event) {
      ended = event;
    }

    @Override
    public void onStageCompleted(SparkListenerStageCompleted event) {
      completed = event;
    }
  }

  @Test
  @Order(10)
  void aWaitForExecutorsEndsWhenRefusedOrCancelled() {
    int slots = Sessions.ON_GPU ? 1 : 2;
    Faults.failsWithin(2, () -> Ranks.run(Sessions.group(spark, 3 * slots + 1), comm -> {}))
        .hasMessageContaining("spark.dynamicAllocation.maxExecutors is 3");
    spark.sparkContext().setJobGroup("waiting", "", false);
    CompletableFuture.delayedExecutor(2, TimeUnit.SECONDS)
        .execute(() -> spark.sparkContext().cancelJobGroup("waiting"));
    Faults.failsWithin(6, () -> Ranks.run(Sessions.group(spark, 3 * slots), comm -> {}))
        .hasMessageContaining("cancelled");
    spark.sparkContext().clearJobGroup();
    CompletableFuture.delayedExecutor(1, TimeUnit.SECONDS)
        .execute(spark.sparkContext()::cancelAllJobs);
    Faults.failsWithin(5, () -> Ranks.run(Sessions.group(spark, 3 * slots), comm -> {}))
        .hasMessageContaining("cancellation of all jobs");
    try (SparkCollectives impatient =
        Sessions.group(spark, 3 * slots, Map.of("spark.nccl.timeout", "2s"))) {
      assertThatThrownBy(() -> Ranks.run(impatient, comm -> {}))
          .isInstanceOf(CollectiveException.class)
          .hasMessageContaining("Cannot start " + 3 * slots + " ranks: the cluster has");
    }
    Faults.await(() -> spark.sparkContext().statusTracker().getActiveJobIds().length == 0);
    assertThat(
            Rows.of(
                SparkCollectives.builder(spark).ranks(RANKS).doctor().select("check", "status")))
        .contains("('all-reduce','ok')")
        .allMatch(row -> row.endsWith("'ok')"));
  }

  @Test
  @Order(11)
  @Tag("full")
  void aReleaseWhileTheInputIsReadIsNoLoss(@TempDir File folder) {
    // A speculative copy would keep the other executor busy.
    Map<String, String> calm = new HashMap<>(settings);
    calm.remove("spark.speculation");
    spark = Sessions.cluster(0, calm);
    Ranks.run(Sessions.group(spark, RANKS), Communicator::barrier);
    File released = new File(folder, "released");
    UDF1<Long, Long> waiting =
        id -> {
          Faults.await(released::exists);
          return id;
        };
    Dataset<Row> slow =
        spark
            .range(0, 10, 1, 1)
            .repartition(1)
            .select(functions.udf(waiting, DataTypes.LongType).apply(functions.col("id")).as("id"));
    CompletableFuture<Void> release =
        CompletableFuture.runAsync(
            () -> {
              Faults.await(() -> executors() == 1);
              released.mkdir();
            });
    try (SparkCollectives once = Sessions.group(spark, 1, Map.of("spark.nccl.retries", "0"))) {
      assertThat(Rows.of(once.allReduce(slow, SUM, "id"))).containsExactly("(45)");
    }
    release.join();
  }
}
