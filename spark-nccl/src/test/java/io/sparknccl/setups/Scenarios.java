package io.sparknccl.setups;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparknccl.ReduceOp;
import io.sparknccl.internal.comm.Interfaces;
import io.sparknccl.internal.rows.Heap;
import io.sparknccl.ml.CollectiveLogisticRegression;
import io.sparknccl.spark.RankContext;
import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Faults;
import io.sparknccl.testing.Ranks;
import io.sparknccl.testing.Rows;
import io.sparknccl.testing.Sessions;
import java.io.File;
import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;

/** What a {@link Child} does. It exits with 0 if its assertions hold. */
public final class Scenarios {
  private Scenarios() {}

  public static void main(String[] arguments) {
    File folder = new File(arguments[1]);
    try {
      switch (arguments[0]) {
        case "orphans" -> workForEver(folder);
        case "large" -> writeMoreThanTheDriverHolds(folder);
        case "crowded" -> fitMoreThanTheHeapHolds();
        case "misled" -> letNcclChoose();
        default -> crossHosts(folder);
      }
    } catch (Exception | AssertionError e) {
      throw new AssertionError(arguments[0], e);
    } finally {
      Sessions.stop();
    }
  }

  private static void fitMoreThanTheHeapHolds() {
    Dataset<Row> gigabyte =
        Sessions.with(Map.of("spark.master", "local[2]"))
            .range(0, 120_000, 1, 24)
            .selectExpr("id % 2 label", "array_repeat(double(id), 1000) features");
    assertThatThrownBy(
            () -> new CollectiveLogisticRegression().setNumRanks(2).setBackend("tcp").fit(gigabyte))
        .hasMessageContainingAll(
            "ranks 0 and 1 together need",
            "More ranks would not help, so raise spark.driver.memory");
    // The longest array that is accepted, whose copies are all on this heap.
    int length = (int) (Heap.usable() / 25);
    SparkSession spark = gigabyte.sparkSession();
    try (SparkCollectives group = SparkCollectives.builder(spark).ranks(1).backend("tcp").build()) {
      assertThat(
              group
                  .aggregate(spark.range(1).javaRDD(), length, (sums, id) -> Arrays.fill(sums, 2))[
                  length - 1])
          .isEqualTo(2);
    }
  }

  private static void workForEver(File folder) {
    // The first call loads what the one with the short timeout needs.
    Ranks.run(Sessions.group(Sessions.cluster(2, Map.of()), 2), comm -> {});
    Ranks.run(
        Sessions.group(Sessions.cluster(2, Map.of()), 2, Map.of("spark.nccl.timeout", "4s")),
        comm -> {
          comm.barrier();
          long pid = ProcessHandle.current().pid();
          new File(folder, "pid-" + pid).createNewFile();
          try {
            while (comm.allReduce(new int[1], ReduceOp.SUM).length > 0) {
              Thread.sleep(10);
            }
          } finally {
            new File(folder, "ended-" + pid).createNewFile();
          }
        });
  }

  private static void writeMoreThanTheDriverHolds(File folder) {
    SparkSession spark = Sessions.cluster(2, Map.of("spark.driver.maxResultSize", "1m"));
    Dataset<Row> all =
        Sessions.group(spark, 2)
            .allGather(spark.range(0, 32_000, 1, 16).selectExpr("id", "repeat('x', 10000) text"));
    all.write().parquet(folder + "/out");
    Row total =
        spark.read().parquet(folder + "/out").selectExpr("sum(id)", "sum(length(text))").first();
    assertThat(total.getLong(0)).isEqualTo(32_000L * 31_999);
    assertThat(total.getLong(1))
        .isEqualTo(640_000_000L)
        .isGreaterThan(Runtime.getRuntime().maxMemory());
  }

  /** NCCL takes docker0's other end for a network, and finds out in the first collective. */
  private static void letNcclChoose() {
    SparkCollectives.Builder options =
        SparkCollectives.builder(Sessions.cluster(2, Map.of()))
            .ranks(2)
            .timeout(Duration.ofSeconds(5));
    try (SparkCollectives group = options.build()) {
      assertThatThrownBy(
              () -> Ranks.run(group, comm -> comm.allReduce(new int[1 << 20], ReduceOp.SUM)))
          .hasMessageContainingAll(
              "NCCL_SOCKET_IFNAME (now unset)", "container0 (link-local)", "eth0 (10.213.0.");
    }
    assertThat(Rows.of(options.doctor().select("conf")).toString())
        .contains("NCCL_SOCKET_IFNAME=eth0");
  }

  /** Spark speculates only on another host, so that is tested here too. */
  private static void crossHosts(File folder) throws Exception {
    SparkSession spark =
        Sessions.cluster(
            2,
            Map.of(
                "spark.executorEnv.NCCL_SOCKET_IFNAME",
                "eth0",
                "spark.speculation",
                "true",
                "spark.speculation.quantile",
                "0.5",
                "spark.speculation.multiplier",
                "1",
                "spark.speculation.efficiency.enabled",
                "false"));
    SparkCollectives group = Sessions.group(spark, 2);
    assertThat(Faults.onRanks(group, Interfaces::describe))
        .doesNotHaveDuplicates()
        .allMatch(all -> all.matches(".*docker0 .*, eth0 .*, lo .*"));

    File second = new File(folder, "second");
    UDF1<Long, Long> straggler =
        id -> {
          if (id == 99 && TaskContext.get().attemptNumber() == 0) {
            Faults.await(second::exists);
          } else if (id == 99) {
            second.createNewFile();
          }
          return id;
        };
    Dataset<Row> ids =
        spark
            .range(0, 100, 1, 4)
            .select(
                functions.udf(straggler, DataTypes.LongType).apply(functions.col("id")).as("id"));
    assertThat(Rows.of(group.mapRanks(ids, ids.schema(), RankContext::partition)))
        .hasSize(100)
        .doesNotHaveDuplicates();

    File busy = new File(folder, "busy");
    try (SparkCollectives impatient =
        SparkCollectives.builder(spark).ranks(2).timeout(Duration.ofSeconds(5)).build()) {
      CompletableFuture<Long> cut =
          CompletableFuture.supplyAsync(
              () -> {
                Faults.await(busy::exists);
                link("down");
                return System.nanoTime();
              });
      Ranks.Body body =
          comm -> {
            while (comm.allReduce(new int[1 << 20], ReduceOp.SUM).length > 0) {
              busy.createNewFile();
            }
          };
      assertThatThrownBy(() -> Ranks.run(impatient, body))
          .hasMessageFindingMatch(
              "No response from rank . \\(executor 1,|\\(executor 1, host [^)]+\\) did not respond")
          .hasMessageContaining("allReduce(int32[1048576], SUM)");
      assertThat(Duration.ofNanos(System.nanoTime() - cut.join()))
          .isLessThan(Duration.ofSeconds(10));
      link("up");
    }
    assertThat(Rows.of(group.allReduce(spark.range(5).toDF(), ReduceOp.SUM, "id")))
        .containsExactly("(10)");
  }

  private static void link(String state) {
    try {
      assertThat(new ProcessBuilder("ip", "link", "set", "cable1", state).start().waitFor())
          .isZero();
    } catch (IOException | InterruptedException e) {
      throw new AssertionError(e);
    }
  }
}
