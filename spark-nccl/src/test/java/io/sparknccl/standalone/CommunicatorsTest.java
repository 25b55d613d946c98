package io.sparknccl.standalone;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.sparknccl.CollectiveException;
import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.rendezvous.Secret;
import io.sparknccl.nccl.Nccl;
import io.sparknccl.testing.Sessions;
import java.io.File;
import java.net.InetAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("contract")
class CommunicatorsTest {
  private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();

  private final Communicators communicators =
      Communicators.defaults().withTimeout(Duration.ofSeconds(60));
  private final ExecutorService threads = Executors.newCachedThreadPool();

  @AfterEach
  void stopThreads() {
    threads.shutdownNow();
  }

  @Test
  void ranksJoinByIdInProcessesWithoutSpark() throws Exception {
    String classPath =
        Stream.of(getClass(), Communicators.class, Secret.class)
            .map(type -> type.getProtectionDomain().getCodeSource().getLocation().getPath())
            .collect(Collectors.joining(File.pathSeparator));
    try (CommunicatorId id = communicators.newId(LOOPBACK, 2)) {
      List<Process> ranks = new ArrayList<>();
      for (int rank = 0; rank < 2; rank++) {
        ProcessBuilder builder =
            new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-cp",
                classPath,
                LoneRank.class.getName(),
                Sessions.BACKEND,
                Base64.getEncoder().encodeToString(id.toBytes()),
                "" + rank);
        builder
            .environment()
            .putAll(Map.of("NCCL_HOSTID", "lone-" + rank, "NCCL_LOCAL_REGISTER", "0"));
        ranks.add(builder.redirectErrorStream(true).start());
      }
      for (Process rank : ranks) {
        assertThat(new String(rank.getInputStream().readAllBytes(), UTF_8))
            .endsWith(Sessions.ON_GPU ? "handle 0\nnccl [3]\n" : "tcp [3]\n");
        assertThat(rank.waitFor()).isZero();
      }
    }
  }

  @Test
  void oneThreadCanDriveAndCloseAllRanks() throws Exception {
    List<Communicator> ranks = communicators.withTcpTree(2).allTcp(5);
    int[][] values = IntStream.range(0, 5).mapToObj(rank -> new int[] {rank}).toArray(int[][]::new);
    List<Future<Void>> calls =
        ranks.stream()
            .map(c -> c.async(() -> c.allReduce(values[c.rank()], ReduceOp.SUM)))
            .toList();
    for (Future<Void> call : calls) {
      call.get();
    }
    ranks.forEach(Communicator::close);
    assertThat(Arrays.stream(values).map(v -> v[0])).containsOnly(10);
  }

  @Test
  void closingReportsCallsThatDiffered() {
    List<Communicator> ranks = communicators.allTcp(2);
    ranks.get(0).allReduce(new int[0], ReduceOp.SUM);
    assertThatThrownBy(() -> ranks.forEach(Communicator::close))
        .hasMessageContaining("returned after 0 collectives");
  }

  @Test
  void ranksThatDisagreeOnTheSizeOrTheAlgorithmAreRefused() {
    assertThat(joinTwo(id -> communicators.joinTcp(id, 1, 3)))
        .contains("joined as one of 3", "the id is for 2");
    assertThat(joinTwo(id -> communicators.withTcpRing().joinTcp(id, 1, 2)))
        .contains("Cannot start: rank ", "RING", "AUTO");
  }

  @Test
  void badArgumentsAreRefusedBeforeAnythingStarts() {
    assertThatThrownBy(() -> communicators.joinNccl(new byte[0], 2, 2, 0))
        .hasMessageContaining("Invalid rank 2");
    assertThatThrownBy(() -> communicators.joinTcp(new byte[128], 0, 1))
        .hasMessageContaining("Invalid id of 128 bytes");
    assertThatThrownBy(() -> communicators.allNccl()).hasMessageContaining("Invalid size 0");
    assertThatThrownBy(() -> communicators.withTimeout(Duration.ZERO))
        .hasMessageContaining("Invalid timeout");
  }

  @Test
  @Tag("gpu")
  void aListOfDevicesGivesRanksOnPlainCudaMemory() {
    try (Communicator comm = communicators.allNccl(0).get(0)) {
      assertThat(comm.allGather(new double[] {4, 2})).containsExactly(4, 2);
    }
    assertThatThrownBy(() -> communicators.allNccl(0, 0))
        .hasMessageContaining("both on " + Nccl.gpus().get(0).uuid());
    assertThatThrownBy(() -> communicators.allNccl(99)).hasMessageContaining("Invalid device 99");
  }

  /** Returns why rank 0 cannot join with that rank 1. */
  private String joinTwo(Function<byte[], Communicator> second) {
    try (CommunicatorId id = communicators.newId(LOOPBACK, 2)) {
      Future<Communicator> other = threads.submit(() -> second.apply(id.toBytes()));
      Throwable error = catchThrowable(() -> communicators.joinTcp(id.toBytes(), 0, 2));
      assertThatThrownBy(other::get).hasCauseInstanceOf(CollectiveException.class);
      return error.getMessage();
    }
  }
}
