package io.sparknccl.executors;

import static io.sparknccl.ReduceOp.MAX;
import static io.sparknccl.ReduceOp.SUM;
import static io.sparknccl.testing.Faults.failsWithin;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparknccl.ml.CollectiveKMeans;
import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Faults;
import io.sparknccl.testing.Ranks;
import io.sparknccl.testing.Rows;
import io.sparknccl.testing.Sessions;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Faults that every executor must survive, with its slot free for the next call. */
@Contract
@Tag("slow")
class FaultsTest {
  private static final String RANK_1 = "rank 1 \\(executor \\d+, host [^)]+\\)";

  private final SparkSession spark = Sessions.cluster();
  private final SparkCollectives all = Sessions.group(spark, Sessions.EXECUTORS);
  private final SparkCollectives two = Sessions.group(spark, 2);
  private List<Long> executors;
  @TempDir File folder;

  @BeforeEach
  void noteTheExecutors() {
    executors = Faults.processes(all);
  }

  @AfterEach
  void theSameExecutorsTakeTheNextCall() {
    assertThat(Faults.processes(all)).containsExactlyInAnyOrderElementsOf(executors);
    assertThat(Rows.of(two.allReduce(spark.range(5).toDF(), SUM, "id"))).containsExactly("(10)");
  }

  @Test
  void aThrowIsTheCauseAndEveryRanksLastCallsAreShown() {
    Ranks.Body body =
        comm -> {
          comm.barrier();
          if (comm.rank() == 1) {
            Thread.sleep(300);
            throw new IOException("disk on fire");
          }
          comm.allReduce(new double[1 << 20], SUM);
        };
    failsWithin(5, () -> Ranks.run(two, body))
        .hasMessageFindingMatch(RANK_1 + " failed: java.io.IOException: disk on fire")
        .hasMessageFindingMatch("rank 0 .*: collective #1, barrier\\(\\); collective #2, allReduce")
        .hasMessageFindingMatch(RANK_1 + ": collective #1, barrier\\(\\)$")
        .hasCauseInstanceOf(IOException.class);
  }

  @Test
  void aThrowWhileOthersWaitToStartIsTheCause() {
    Faults.Ambush ambush =
        new Faults.Ambush(
            1,
            () -> {
              Thread.sleep(300);
              throw new IOException("no licence");
            });
    failsWithin(5, () -> Ranks.run(two, ambush.body()))
        .hasMessageFindingMatch(RANK_1 + " failed: .*no licence")
        .hasRootCauseInstanceOf(IOException.class);
  }

  @Test
  void aRankThatNeverArrivesIsNamed() {
    Faults.Ambush ambush =
        new Faults.Ambush(1, () -> Faults.await(TaskContext.get()::isInterrupted));
    try (SparkCollectives group = impatient()) {
      failsWithin(10, () -> Ranks.run(group, ambush.body()))
          .hasMessageContaining("rank 1 did not start")
          .hasMessageFindingMatch("Spark launched " + RANK_1);
    }
  }

  @Test
  void aRankThatReturnsEarlyIsNamed() {
    failsWithin(
            5,
            () ->
                Ranks.run(
                    two, comm -> IntStream.range(comm.rank(), 2).forEach(i -> comm.barrier())))
        .hasMessageFindingMatch(RANK_1 + " returned after 1 collective");
  }

  @Test
  void aBusyRankIsLeftAloneAndAStoppedOneIsNamed() throws Exception {
    try (SparkCollectives group = impatient()) {
      Ranks.run(
          group,
          comm -> {
            Thread.sleep(3500L * comm.rank());
            comm.barrier();
          });
      File pid = new File(folder, "pid");
      Ranks.Body body =
          comm -> {
            comm.barrier();
            if (comm.rank() == 1) {
              Files.writeString(pid.toPath(), ProcessHandle.current().pid() + "");
              new ProcessBuilder("sh", "-c", "kill -STOP " + ProcessHandle.current().pid())
                  .start()
                  .waitFor();
            }
            comm.allReduce(new double[8], SUM);
          };
      try {
        failsWithin(10, () -> Ranks.run(group, body))
            .hasMessageFindingMatch(
                "No response from " + RANK_1 + "|" + RANK_1 + " did not respond");
      } finally {
        Faults.signal("CONT", Long.parseLong(Files.readString(pid.toPath())));
      }
    }
  }

  @Test
  void codeThatIgnoresTheKillIsReportedOnTime() throws IOException {
    File release = new File(folder, "release");
    File stubborn = new File(folder, "stubborn");
    Ranks.Body body =
        comm -> {
          // Rank 0 fails only once rank 1 is past everything that would notice.
          if (comm.rank() == 1) {
            stubborn.createNewFile();
          }
          Faults.await(stubborn::exists);
          assertThat(comm.rank()).isEqualTo(1);
          Faults.await(release::exists);
        };
    try {
      failsWithin(5, () -> Ranks.run(two, body))
          .hasMessageFindingMatch("Still running, and holding a slot: " + RANK_1)
          .hasCauseInstanceOf(AssertionError.class);
    } finally {
      release.createNewFile();
    }
  }

  static Stream<Arguments> mismatches() {
    return Stream.of(
        differ(
            c -> c.allReduce(new int[2], SUM),
            c -> c.allGather(new long[1]),
            "allReduce(int32[2], SUM)",
            "allGather(int64[1])"),
        differ(
            c -> c.allReduce(new float[409_600], SUM),
            c -> c.allReduce(new float[409_598], SUM),
            "[409600]",
            "[409598]"),
        differ(
            c -> c.allReduce(new int[4], SUM),
            c -> c.allReduce(new float[4], SUM),
            "int32[4]",
            "float32[4]"),
        differ(c -> c.allReduce(new int[4], SUM), c -> c.allReduce(new int[4], MAX), "SUM", "MAX"),
        differ(
            c -> c.broadcast(c.wrap(new int[4]), 0),
            c -> c.broadcast(c.wrap(new int[4]), 1),
            "root 0",
            "root 1"),
        differ(
            c -> {
              c.allReduce(new int[1], SUM);
              c.barrier();
            },
            c -> {
              c.barrier();
              c.allReduce(new int[1], SUM);
            },
            "called barrier()",
            "called allReduce(int32[1], SUM)"));
  }

  @ParameterizedTest(name = "{1} and {2}")
  @MethodSource("mismatches")
  void callsThatDifferAreBothShown(Ranks.Body body, String first, String second) {
    failsWithin(5, () -> Ranks.run(two, body))
        .hasMessageContainingAll("Cannot finish collective #1: ", " but ", first, second);
  }

  @Test
  void inStrictModeACallThatDiffersNeverReturns() {
    File returned = new File(folder, "returned");
    try (SparkCollectives strict = Sessions.group(spark, 2, Map.of("spark.nccl.strict", "true"))) {
      Ranks.run(
          strict,
          comm -> {
            int[] swapped = new int[2];
            comm.allToAll(comm.wrap(new int[] {comm.rank(), comm.rank()}), comm.wrap(swapped));
            comm.allReduce(new int[0], SUM);
            assertThat(comm.allReduce(swapped, SUM)).containsExactly(0, 2);
          });
      // Without the check, each root's broadcast would finish.
      Ranks.Body body =
          comm -> {
            comm.broadcast(comm.wrap(new int[1]), comm.rank());
            returned.createNewFile();
          };
      failsWithin(5, () -> Ranks.run(strict, body)).hasMessageContainingAll("root 0", "root 1");
      Ranks.Body transfer =
          comm -> {
            if (comm.rank() == 0) {
              comm.send(comm.wrap(new float[2]), 1);
            } else {
              comm.receive(comm.wrap(new int[2]), 0);
              returned.createNewFile();
            }
          };
      failsWithin(5, () -> Ranks.run(strict, transfer))
          .hasMessageContainingAll("send(float32[2])", "receive(int32[2])");
    }
    assertThat(returned).doesNotExist();
  }

  @ParameterizedTest(name = "{0}, interrupting threads: {1}")
  @CsvSource({
    "init,false",
    "init,true",
    "collective,false",
    "collective,true",
    "fit,false",
    "fit,true"
  })
  void cancellingFreesEverything(String during, boolean interrupt) {
    File mark = new File(folder, "mark");
    Runnable call =
        switch (during) {
          case "init" -> {
            Faults.Action block =
                () -> {
                  mark.createNewFile();
                  Faults.await(TaskContext.get()::isInterrupted);
                };
            yield () -> Ranks.run(two, new Faults.Ambush(1, block).body());
          }
          case "collective" ->
              () ->
                  Ranks.run(
                      two,
                      comm -> {
                        while (comm.allReduce(new int[1 << 16], SUM).length > 0) {
                          mark.createNewFile();
                        }
                      });
          default -> {
            Faults.whenInside(all, ".Lockstep", mark::createNewFile);
            yield () -> longFit().fit(points(spark));
          }
        };
    SparkContext context = spark.sparkContext();
    CompletableFuture<Long> cancelled =
        CompletableFuture.supplyAsync(
            () -> {
              Faults.await(mark::exists);
              context.cancelJobGroup("doomed");
              return System.nanoTime();
            });
    context.setJobGroup("doomed", "a test", interrupt);
    try {
      assertThatThrownBy(call::run)
          .hasMessageContaining("cancelled")
          .hasMessageNotContaining("Still running");
    } finally {
      context.clearJobGroup();
    }
    Faults.processes(all);
    assertThat(Duration.ofNanos(System.nanoTime() - cancelled.join()))
        .isLessThan(Duration.ofSeconds(5));
  }

  @Test
  void twoThreadsThatEachNeedEverySlotBothFinish() {
    Supplier<List<String>> call = () -> Rows.of(all.allReduce(spark.range(5).toDF(), SUM, "id"));
    CompletableFuture<List<String>> other = CompletableFuture.supplyAsync(call);
    assertThat(List.of(call.get(), other.join())).containsOnly(List.of("(10)"));
  }

  @Test
  void theDoctorExaminesEveryExecutor() {
    List<Row> report = SparkCollectives.builder(spark).doctor().collectAsList();
    assertThat(report).extracting(row -> row.getString(2)).doesNotContain("error");
    assertThat(report)
        .filteredOn(row -> row.getString(1).equals(Sessions.ON_GPU ? "GPU" : "interfaces"))
        .hasSize(Sessions.EXECUTORS)
        .allMatch(row -> row.getString(3).contains(Sessions.ON_GPU ? "GPU-" : "Spark uses lo"));
    assertThat(report.get(report.size() - 1).getString(3))
        .startsWith("right sums on " + Sessions.EXECUTORS + " ranks");
    assertThat(
            SparkCollectives.builder(spark)
                .ranks(9)
                .doctor()
                .filter("status = 'error'")
                .first()
                .getString(4))
        .isEqualTo("--conf spark.nccl.ranks=" + Sessions.EXECUTORS);
  }

  /** It takes a few hundred passes. */
  static CollectiveKMeans longFit() {
    return new CollectiveKMeans()
        .setK(40)
        .setInitMode("random")
        .setTol(0)
        .setMaxIter(150)
        .setNumRanks(2);
  }

  static Dataset<Row> points(SparkSession spark) {
    return spark
        .range(0, 30_000, 1, 4)
        .selectExpr("array(rand(1), rand(2), rand(3), rand(4)) features");
  }

  private static Arguments differ(Ranks.Body rank0, Ranks.Body rank1, String first, String second) {
    return Arguments.of(
        (Ranks.Body) comm -> (comm.rank() == 0 ? rank0 : rank1).run(comm), first, second);
  }

  private SparkCollectives impatient() {
    return SparkCollectives.builder(spark).ranks(2).timeout(Duration.ofSeconds(5)).build();
  }
}
