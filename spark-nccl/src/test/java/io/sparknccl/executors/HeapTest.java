package io.sparknccl.executors;

import static io.sparknccl.ReduceOp.AVG;
import static io.sparknccl.ReduceOp.MAX;
import static io.sparknccl.ReduceOp.SUM;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparknccl.CollectiveException;
import io.sparknccl.Phase;
import io.sparknccl.internal.rows.Heap;
import io.sparknccl.ml.CollectiveKMeans;
import io.sparknccl.ml.CollectiveLogisticRegression;
import io.sparknccl.ml.Minimizer;
import io.sparknccl.spark.RankContext;
import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Ranks;
import io.sparknccl.testing.Sessions;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.MapFunction;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.storage.StorageLevel;
import org.assertj.core.api.ThrowableAssert;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Work that is too large for 1 GB executors is refused, and whatever fits runs. None of them dies.
 */
@Tag("slow")
class HeapTest extends OnSurvivingExecutors {
  private static final StructType ROWS =
      new StructType().add("label", "double").add("features", SQLDataTypes.VectorType());

  HeapTest() {
    super(Sessions.cluster(), Sessions.EXECUTORS);
  }

  @Test
  void aSparseVectorTooLongForADenseResultIsRefused() {
    assertThatThrownBy(() -> group.allReduce(sparse(1 << 30, 1), SUM, "features"))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContainingAll(
            "`features`",
            "length 1073741824",
            "8.0 GiB",
            "limit is a length of 250000000",
            "in parts");
    for (ThrowableAssert.ThrowingCallable call :
        List.<ThrowableAssert.ThrowingCallable>of(
            () -> group.allReduce(sparse(1 << 27, 1), MAX, "features"),
            () -> group.allReduceByPosition(sparse(1 << 27, 1), SUM, "features"))) {
      assertThatThrownBy(call)
          .isInstanceOf(CollectiveException.class)
          .hasMessageContainingAll(
              "length 134217728", "needs 4.5 GiB of heap", "Raise spark.executor.memory");
    }
  }

  @Test
  @Tag("full")
  void sparseSumsArePackedSparse() {
    int length = 1 << 22;
    Vector sum = group.allReduce(sparse(length, 24), SUM, "features").first().getAs(0);
    assertThat(sum.toSparse().indices()).hasSize(24);
    assertThat(packedBytes()).isLessThan(10_000);
    JavaRDD<Integer> numbers =
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(IntStream.range(0, 24).boxed().toList(), 24);
    double[] total = group.aggregate(numbers, length, (sums, n) -> sums[length - 1 - n % 12] += 2);
    assertThat(Vectors.dense(total).toSparse().values()).hasSize(12).containsOnly(4);
    assertThat(packedBytes()).isLessThan(10_000);
  }

  /** The totals take 1.2 GB, on one executor. */
  @Test
  @Tag("full")
  void totalsByKeyThatExceedTheHeapAreMadeInPasses() {
    Dataset<Row> rows =
        sparse(1 << 20, 150).coalesce(4).selectExpr("monotonically_increasing_id() k", "features");
    Dataset<Row> sums = Sessions.group(spark, 1).reduceByKey(rows, List.of("k"), SUM, "features");
    assertThat(sums.javaRDD().map(row -> row.<Vector>getAs(1).argmax()).collect())
        .containsExactlyInAnyOrderElementsOf(
            IntStream.range((1 << 20) - 150, 1 << 20).boxed().toList());
    SparkCollectives.release(sums);
  }

  @Test
  @Tag("full")
  void millionsOfKeysAreReducedInPasses() {
    Dataset<Row> rows = spark.range(0, 8_000_000, 1, 4).selectExpr("id % 4000000 k", "id");
    Dataset<Row> sums = group.reduceByKey(rows, List.of("k"), SUM, "id");
    assertThat(sums.selectExpr("count(*)", "count_if(id = 2 * k + 4000000)").first())
        .isEqualTo(RowFactory.create(4_000_000L, 4_000_000L));
    SparkCollectives.release(sums);
  }

  @Test
  void anArrayTooLongForTheExecutorsIsRefused() {
    JavaRDD<Integer> one =
        JavaSparkContext.fromSparkContext(spark.sparkContext()).parallelize(List.of(1), 1);
    assertThatThrownBy(() -> group.aggregate(one, 80_000_000, (sums, n) -> sums[0]++))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContainingAll(
            "80000000 doubles", "needs 1.2 GiB of heap", "Raise spark.executor.memory");
  }

  @Test
  @Tag("full")
  void aModelTooLargeForItsOptimiserIsRefused() {
    assertThatThrownBy(() -> new CollectiveLogisticRegression().fit(sparse(6_000_000, 6)))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContainingAll(
            "6000000 features", "with its optimiser 1.8 GiB", "raise spark.executor.memory");
    Dataset<Row> stray = sparse(6, 6).withColumn("label", functions.expr("label * 900000"));
    assertThatThrownBy(() -> new CollectiveLogisticRegression().fit(stray))
        .hasMessageContainingAll("900001 classes, since labels go up to 900000", "of heap");
    assertThatThrownBy(() -> new CollectiveKMeans().setK(10).fit(sparse(6_000_000, 30)))
        .hasMessageContainingAll("10 centres of 6000000 features", "of heap");
    assertThatThrownBy(
            () ->
                Minimizer.lbfgs()
                    .minimize(
                        group,
                        spark.emptyDataFrame(),
                        new double[3_000_000],
                        rank -> (point, gradient) -> 0))
        .hasMessageContainingAll("3000000 coordinates", "of heap");
  }

  @Test
  @Tag("full")
  void theLargestWorkThatIsAcceptedRuns() {
    int features = 2_300_000;
    Dataset<Row> data =
        spark
            .range(0, 300, 1, 3)
            .map(
                (MapFunction<Long, Row>)
                    id -> {
                      Random random = new Random(id);
                      int[] indices = random.ints(0, 40).distinct().limit(8).sorted().toArray();
                      return RowFactory.create(
                          (double) (id % 2),
                          Vectors.sparse(features, indices, random.doubles(8).toArray()));
                    },
                Encoders.row(ROWS));
    CollectiveLogisticRegression estimator =
        new CollectiveLogisticRegression()
            .setMaxIter(13)
            .setTol(0)
            .setRegParam(1e-4)
            .setElasticNetParam(0.5);
    assertThat(estimator.fit(data).summary().totalIterations()).isEqualTo(13);
    assertThat(
            group
                .allReduce(sparse(21_000_000, 3), AVG, "features")
                .first()
                .<Vector>getAs(0)
                .numNonzeros())
        .isEqualTo(3);
    JavaRDD<Integer> numbers =
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(List.of(1, 2, 3, 4, 5, 6), 6);
    assertThat(
            group
                .aggregate(
                    numbers, 48_000_000, (sums, n) -> Arrays.setAll(sums, i -> (double) n * i))[
                47_999_999])
        .isEqualTo(21.0 * 47_999_999);
  }

  @Test
  @Tag("full")
  void itAlsoRunsWhereSparksCacheIsFull() {
    int blocks = 40 * Sessions.EXECUTORS;
    JavaRDD<byte[]> cached =
        spark
            .range(0, 100L * blocks, 1, blocks)
            .javaRDD()
            .map(id -> new byte[100_000])
            .persist(StorageLevel.MEMORY_AND_DISK());
    try {
      cached.count();
      theLargestWorkThatIsAcceptedRuns();
      assertThat(cached.map(bytes -> (long) bytes.length).reduce(Long::sum))
          .isEqualTo(10_000_000L * blocks);
    } finally {
      cached.unpersist(true);
    }
  }

  @Test
  @Tag("full")
  void rowsTooManyForARankAreRefused() {
    Dataset<Row> gigabyte =
        spark.range(0, 10_000, 1, 10).selectExpr("repeat(string(id % 10), 100000) text");
    assertThatThrownBy(
            () ->
                Sessions.group(spark, 1)
                    .mapRanks(gigabyte, gigabyte.schema(), RankContext::partition))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContainingAll(
            "rows of rank 0", "953.8 MiB of heap", "Raise spark.executor.memory");
  }

  @Test
  void aRankThatFillsTheHeapItselfFailsOnlyTheCall() {
    assertThatThrownBy(() -> Ranks.run(group, comm -> assertThat(new long[200_000_000]).isEmpty()))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContainingAll("Java heap space", "Raise spark.executor.memory");
  }

  /** Python's ranks learn the sizes of their results one by one. */
  @Test
  void claimsOnOneHeapAreAddedUp() {
    Ranks.Body twice =
        comm -> {
          Heap.claim(500 << 20, () -> "take the first", "return less");
          Heap.claim(500 << 20, () -> "take the second", "return less");
        };
    assertThatThrownBy(() -> Ranks.run(group, twice))
        .hasMessageContainingAll("Cannot take the second", "needs 1000.0 MiB of heap");
    Ranks.run(group, comm -> Heap.claim(700 << 20, () -> "take it alone", "return less"));
  }

  @Test
  void aClaimCountsTheRanksInput() {
    Dataset<Row> input = spark.range(0, 24_000, 1, 12).selectExpr("repeat('x', 10000) text");
    StructType schema = input.schema();
    assertThatThrownBy(
            () ->
                Sessions.group(spark, 1)
                    .mapRanks(
                        input,
                        schema,
                        rank -> {
                          Heap.claim(560 << 20, () -> "take the result", "return less");
                          return rank.partition();
                        }))
        .hasMessageContainingAll("Cannot take the result", "needs 789.");
  }

  private long packedBytes() {
    return group.lastMetrics().orElseThrow().ranks().stream()
        .mapToLong(rank -> rank.bytes(Phase.PACK))
        .sum();
  }

  /** One row in each partition, with one value of its own. */
  private Dataset<Row> sparse(int length, int rows) {
    List<Row> all =
        IntStream.range(0, rows)
            .mapToObj(
                i ->
                    RowFactory.create(
                        (double) (i % 2),
                        Vectors.sparse(length, new int[] {length - 1 - i}, new double[] {1})))
            .toList();
    return spark.createDataFrame(
        JavaSparkContext.fromSparkContext(spark.sparkContext()).parallelize(all, rows), ROWS);
  }
}
