package io.sparknccl.contract;

import static io.sparknccl.ReduceOp.MAX;
import static io.sparknccl.ReduceOp.SUM;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.sparknccl.CollectiveException;
import io.sparknccl.Communicator;
import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Ranks;
import io.sparknccl.testing.Sessions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.SparkSession;
import org.assertj.core.api.AbstractThrowableAssert;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Contract
class FailuresTest {
  private final SparkSession spark = Sessions.contract();

  @Test
  void aRanksExceptionIsTheCauseWhilePeersWait() {
    failing(
            comm -> {
              comm.barrier();
              if (comm.rank() == 1) {
                throw new IOException("disk on fire");
              }
              comm.allReduce(new double[1 << 20], SUM);
            })
        .hasMessageContainingAll("rank 1 (executor ", "disk on fire")
        .cause()
        .isInstanceOf(IOException.class);
  }

  @Test
  void differentCountsShowBothCalls() {
    failing(comm -> comm.allReduce(new double[comm.rank() == 0 ? 409_600 : 409_598], SUM))
        .hasMessageContainingAll(
            "collective #1", "allReduce(float64[409600], SUM)", "allReduce(float64[409598], SUM)");
  }

  @Test
  void aMismatchThatWouldFinishStillFails() {
    failing(comm -> comm.allReduce(new double[4], comm.rank() == 0 ? SUM : MAX))
        .hasMessageContainingAll("SUM", "MAX");
    failing(comm -> comm.broadcast(comm.wrap(new int[1]), comm.rank()))
        .hasMessageContainingAll("root 0", "root 1");
  }

  @Test
  void anEmptyCallOnOneRankIsAMismatch() {
    failing(comm -> comm.allReduce(new int[comm.rank()], SUM))
        .hasMessageContainingAll("int32[0]", "int32[1]");
  }

  @Test
  void aSendAndAReceiveThatDifferShowBoth() {
    failing(
            comm -> {
              if (comm.rank() == 0) {
                comm.send(comm.wrap(new float[2]), 1);
              } else {
                comm.receive(comm.wrap(new int[2]), 0);
              }
            })
        .hasMessageContainingAll(
            "transfer #1 from rank 0 to rank 1", "send(float32[2])", "receive(int32[2])");
  }

  @Test
  void aMismatchInASubCommunicatorIsFound() {
    failing(comm -> comm.split(0, 0).allReduce(new int[1], comm.rank() == 0 ? SUM : MAX))
        .hasMessageContainingAll("sub-communicator", "SUM", "MAX");
  }

  @Test
  void aRankThatReturnsEarlyIsNamed() {
    failing(comm -> IntStream.range(comm.rank(), 2).forEach(i -> comm.barrier()))
        .hasMessageContainingAll("collective #2", "returned after 1 collective");
  }

  @Test
  void abortEndsAWaitingCallAndCannotBeSwallowed() {
    failing(
            comm -> {
              comm.barrier();
              if (comm.rank() == 0) {
                CompletableFuture.delayedExecutor(200, TimeUnit.MILLISECONDS).execute(comm::abort);
              }
              swallow(() -> comm.receive(comm.wrap(new int[1]), 1 - comm.rank()));
              swallow(comm::checkHealth);
              swallow(comm::barrier);
            })
        .hasMessageContainingAll("rank 0 (executor ", "aborted the communicator")
        .cause()
        .isNotInstanceOf(AssertionError.class);
  }

  @Test
  void cancellingAFutureAborts() {
    failing(
            comm -> {
              Future<Void> never =
                  comm.async(() -> comm.receive(comm.wrap(new int[1]), 1 - comm.rank()));
              if (comm.rank() == 1) {
                assertThat(never.cancel(false)).isTrue();
              }
              never.get();
            })
        .hasMessageContaining("aborted")
        .cause()
        .isInstanceOf(CancellationException.class);
  }

  @Test
  void aRankThatNeverCallsIsNamedAtTheTimeout() {
    try (SparkCollectives group =
        SparkCollectives.builder(spark).ranks(2).timeout(Duration.ofSeconds(4)).build()) {
      Ranks.Body body =
          comm -> {
            comm.barrier();
            while (comm.rank() == 1) {
              comm.checkHealth();
              Thread.sleep(20);
            }
            comm.allReduce(new double[8], SUM);
          };
      assertThatThrownBy(() -> Ranks.run(group, body))
          .hasMessageContainingAll(
              "collective #2, allReduce(float64[8], SUM)", "waited 4 s", "never called by rank 1");
    }
  }

  @ParameterizedTest(name = "interrupting threads: {0}")
  @ValueSource(booleans = {false, true})
  void cancellingTheJobEndsTheRanksWithoutARetry(boolean interrupt, @TempDir Path folder) {
    SparkContext context = spark.sparkContext();
    String marks = folder.toString();
    CompletableFuture<Void> canceller =
        CompletableFuture.runAsync(
            () -> {
              while (folder.toFile().list().length < 2) {
                LockSupport.parkNanos(10_000_000);
              }
              context.cancelJobGroup("doomed");
            });
    context.setJobGroup("doomed", "a test", interrupt);
    try {
      failing(
              comm -> {
                Files.createTempFile(Path.of(marks), "rank", "");
                comm.receive(comm.wrap(new int[1]), 1 - comm.rank());
              })
          .hasMessageContaining("cancelled");
    } finally {
      context.clearJobGroup();
    }
    canceller.join();
    assertThat(folder.toFile().list()).hasSize(2);
  }

  @Test
  void tooManyRanksAreRefusedWithBothCounts() {
    try (SparkCollectives group = SparkCollectives.builder(spark).ranks(9).build()) {
      assertThatThrownBy(() -> Ranks.run(group, comm -> {}))
          .hasMessageContainingAll(
              "Cannot start 9 ranks", Sessions.ON_GPU ? "4 GPU slots" : "7 slots");
    }
  }

  @Test
  void twoThreadsCanCallAtOnce() {
    Runnable call = () -> Ranks.run(Sessions.MOST_RANKS, Communicator::barrier);
    CompletableFuture<Void> other = CompletableFuture.runAsync(call);
    call.run();
    other.join();
  }

  @Test
  void aClosedGroupRefusesCalls() {
    SparkCollectives group = SparkCollectives.builder(spark).ranks(1).build();
    group.close();
    group.close();
    assertThatThrownBy(() -> Ranks.run(group, comm -> {})).hasMessageContaining("it is closed");
  }

  /** Returns the failure of a body on two ranks, having checked that the group works afterwards. */
  private static AbstractThrowableAssert<?, ? extends Throwable> failing(Ranks.Body body) {
    Throwable failure = catchThrowable(() -> Ranks.run(2, body));
    Ranks.run(2, comm -> assertThat(comm.allReduce(new int[] {1}, SUM)).containsExactly(2));
    return assertThat(failure)
        .isInstanceOf(CollectiveException.class)
        .hasMessageNotContaining("Still running");
  }

  private static void swallow(Runnable call) {
    assertThatThrownBy(call::run)
        .isInstanceOf(CollectiveException.class)
        .hasMessageContaining("aborted");
  }
}
