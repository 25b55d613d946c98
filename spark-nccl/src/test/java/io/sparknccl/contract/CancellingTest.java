package io.sparknccl.contract;

import static io.sparknccl.ReduceOp.MAX;
import static io.sparknccl.ReduceOp.SUM;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.sparknccl.CollectiveException;
import io.sparknccl.Communicator;
import io.sparknccl.internal.rendezvous.Daemons;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Faults;
import io.sparknccl.testing.Ranks;
import io.sparknccl.testing.Sessions;
import java.io.File;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.apache.spark.Partition;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.StructType;
import org.assertj.core.api.ThrowableAssert;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Whatever a call is doing, cancelling it ends it and frees its slots. */
@Contract
class CancellingTest {
  private final SparkSession spark = Sessions.contract();
  private final SparkContext context = spark.sparkContext();
  private final SparkCollectives group = Sessions.group(spark, Sessions.MOST_RANKS);
  @TempDir File folder;

  /** A call on a thread of its own, in the job group and with the job tag "doomed". */
  private final class Doomed {
    final CompletableFuture<Throwable> failure = new CompletableFuture<>();
    final Thread thread;

    Doomed(ThrowableAssert.ThrowingCallable call) {
      thread =
          Daemons.start(
              "doomed",
              () -> {
                context.setJobGroup("doomed", "a test", false);
                context.addJobTag("doomed");
                failure.complete(catchThrowable(call));
              });
    }

    void assertEnds(String word) throws Exception {
      assertThat(failure.get(10, TimeUnit.SECONDS))
          .isInstanceOf(CollectiveException.class)
          .hasMessageContaining(word);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"group", "tag", "session"})
  void aQueuedCallIsCancelledAndNeverRuns(String way) throws Exception {
    assumeTrue(
        !way.equals("session") || !spark.version().startsWith("3."),
        "interruptAll came with Spark 4");
    File started = new File(folder, "started");
    File released = new File(folder, "released");
    File ran = new File(folder, "ran");
    SparkSession other = spark.newSession();
    CompletableFuture<Void> first =
        CompletableFuture.runAsync(
            () ->
                group.mapRanks(
                    other.emptyDataFrame(),
                    new StructType(),
                    rank -> {
                      started.createNewFile();
                      Faults.await(released::exists);
                      return rank.partition();
                    }));
    try {
      Faults.await(started::exists);
      Doomed queued =
          new Doomed(
              () ->
                  group.mapRanks(
                      spark.emptyDataFrame(),
                      new StructType(),
                      rank -> {
                        ran.createNewFile();
                        return rank.partition();
                      }));
      Faults.await(() -> context.statusTracker().getActiveJobIds().length == 2);
      switch (way) {
        case "group" -> context.cancelJobGroup("doomed");
        case "tag" -> context.cancelJobsWithTag("doomed");
        default -> ScalaBridge.call(spark, "interruptAll", List.of());
      }
      queued.assertEnds("cancelled");
    } finally {
      released.createNewFile();
      first.join();
    }
    assertThat(ran).doesNotExist();
  }

  @Test
  void cancellingAllJobsEndsAQueuedCallToo() throws Exception {
    Dataset<Row> endless = spark.range(0, 1L << 50, 1, 1).toDF();
    Doomed running = new Doomed(() -> group.allReduce(endless, MAX, "id"));
    awaitTasks();
    Doomed queued = new Doomed(() -> group.allReduce(endless, MAX, "id"));
    Faults.await(() -> context.statusTracker().getActiveJobIds().length == 2);
    context.cancelAllJobs();
    running.assertEnds("cancellation of all jobs");
    queued.assertEnds("cancellation of all jobs");
    Faults.await(() -> context.statusTracker().getActiveJobIds().length == 0);
    assertEverySlotIsFree();
  }

  /** Spark cancels the job that started the shuffle, and forgets those that share it. */
  @Test
  void cancellingAllJobsEndsACallThatSharesAShuffle() throws Exception {
    File released = new File(folder, "released");
    JavaRDD<Integer> shuffled =
        JavaSparkContext.fromSparkContext(context)
            .parallelize(List.of(1), 1)
            .map(
                one -> {
                  Faults.await(released::exists);
                  return one;
                })
            .repartition(1);
    try {
      new Doomed(shuffled::count);
      awaitTasks();
      Doomed sharing = new Doomed(() -> group.aggregate(shuffled, 1, (sums, one) -> sums[0]++));
      Faults.await(() -> context.statusTracker().getActiveJobIds().length == 2);
      context.cancelAllJobs();
      sharing.assertEnds("cancellation of all jobs");
    } finally {
      released.createNewFile();
    }
    Faults.await(() -> context.statusTracker().getActiveJobIds().length == 0);
    assertEverySlotIsFree();
  }

  @Test
  void aQueuedCallThatGetsItsTurnLeavesNoJob() {
    Runnable call = () -> Ranks.run(group, comm -> Thread.sleep(300));
    CompletableFuture<Void> other = CompletableFuture.runAsync(call);
    call.run();
    other.join();
    Faults.await(() -> context.statusTracker().getActiveJobIds().length == 0);
  }

  @Test
  void anEndlessInputStopsBeingRead() throws Exception {
    Dataset<Row> endless = spark.range(0, 1L << 50, 1, 1).toDF();
    JavaRDD<Integer> ones =
        JavaSparkContext.fromSparkContext(context)
            .parallelize(List.of(1), 1)
            .flatMap(one -> Stream.generate(() -> one).iterator());
    List<ThrowableAssert.ThrowingCallable> calls =
        List.of(
            () -> group.allReduce(endless, MAX, "id"),
            () -> group.cache(endless.selectExpr("true")),
            () -> group.aggregate(ones, 1, (sums, one) -> sums[0]++));
    for (ThrowableAssert.ThrowingCallable call : calls) {
      Doomed doomed = new Doomed(call);
      awaitTasks();
      context.cancelJobGroup("doomed");
      doomed.assertEnds("cancelled");
      assertEverySlotIsFree();
    }
  }

  @Test
  void interruptAllReachesARunningCall() throws Exception {
    assumeTrue(!spark.version().startsWith("3."), "interruptAll came with Spark 4");
    Dataset<Row> endless = spark.range(0, 1L << 50, 1, 1).toDF();
    for (ThrowableAssert.ThrowingCallable call :
        List.<ThrowableAssert.ThrowingCallable>of(
            () -> group.allReduce(endless, MAX, "id"),
            () -> group.aggregate(endless.javaRDD(), 1, (sums, row) -> sums[0]++))) {
      Doomed doomed = new Doomed(call);
      awaitTasks();
      ScalaBridge.call(spark, "interruptAll", List.of());
      doomed.assertEnds("cancelled");
    }
    assertEverySlotIsFree();
  }

  @Test
  @Tag("full")
  void anInterruptionAlsoEndsTheInputsShuffle() throws Exception {
    Dataset<Row> endless = spark.range(0, 1L << 50, 1, 1).groupBy(functions.expr("id % 2")).count();
    Doomed doomed = new Doomed(() -> group.allReduce(endless, SUM, "count"));
    awaitTasks();
    doomed.thread.interrupt();
    doomed.assertEnds("interrupted");
    assertEverySlotIsFree();
  }

  @Test
  void closingTheGroupEndsACallThatIsReading() throws Exception {
    SparkCollectives own = SparkCollectives.builder(spark).ranks(1).build();
    Doomed doomed =
        new Doomed(() -> own.allReduce(spark.range(0, 1L << 50, 1, 1).toDF(), MAX, "id"));
    awaitTasks();
    own.close();
    doomed.assertEnds("cancelled");
    assertEverySlotIsFree();
  }

  @Test
  void closingTheGroupEndsACallThatHasYetToStartItsJob() throws Exception {
    SparkCollectives own = SparkCollectives.builder(spark).ranks(1).build();
    RDD<Object> endless = new ClosesWhenListed(context.range(0, 1L << 50, 1, 1), own);
    Dataset<Row> input =
        spark.createDataFrame(
            endless.toJavaRDD().map(RowFactory::create), new StructType().add("id", "long"));
    new Doomed(() -> own.allReduce(input, MAX, "id")).assertEnds("cancelled");
    assertEverySlotIsFree();
  }

  /** Spark lists an RDD's partitions just before it starts the job. */
  @SuppressWarnings({"serial", "rawtypes", "unchecked"})
  private static final class ClosesWhenListed extends RDD<Object> {
    private final RDD<Object> parent;
    private final SparkCollectives group;

    ClosesWhenListed(RDD<Object> parent, SparkCollectives group) {
      super(parent, ScalaBridge.tag(Object.class));
      this.parent = parent;
      this.group = group;
    }

    @Override
    public Partition[] getPartitions() {
      group.close();
      return parent.partitions();
    }

    @Override
    public scala.collection.Iterator<Object> compute(Partition partition, TaskContext task) {
      return parent.iterator(partition, task);
    }
  }

  private void awaitTasks() throws InterruptedException {
    Faults.await(
        () ->
            Arrays.stream(context.statusTracker().getJobIdsForGroup("doomed"))
                .anyMatch(
                    job ->
                        Arrays.stream(context.statusTracker().getActiveJobIds())
                            .anyMatch(id -> id == job)));
    // Long enough for the task to be inside its loop.
    Thread.sleep(500);
  }

  private void assertEverySlotIsFree() {
    try (SparkCollectives impatient =
        Sessions.group(
            spark,
            Sessions.MOST_RANKS,
            Map.of("spark.nccl.timeout", Sessions.ON_GPU ? "20s" : "2s"))) {
      Ranks.run(impatient, Communicator::barrier);
    }
  }
}
