package io.sparknccl.internal.stage.executor;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparknccl.internal.comm.AbortCheck;
import io.sparknccl.internal.comm.RankSession;
import io.sparknccl.internal.comm.Step;
import io.sparknccl.internal.comm.Transport;
import io.sparknccl.internal.rendezvous.Daemons;
import io.sparknccl.internal.rendezvous.Member;
import io.sparknccl.internal.rendezvous.RendezvousServer;
import io.sparknccl.internal.rendezvous.Round;
import io.sparknccl.internal.rendezvous.Secret;
import io.sparknccl.internal.settings.TcpOptions;
import io.sparknccl.internal.tcp.TcpBackend;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Three executors of one host, whose transports close only together, as NCCL's do. */
class RankSessionsTest {
  private final UUID group = UUID.randomUUID();
  private final Secret secret = Secret.random();
  private final List<RankSessions> executors =
      List.of(new RankSessions(), new RankSessions(), new RankSessions());
  private final Queue<String> events = new ConcurrentLinkedQueue<>();

  @Test
  void aRankThatMovesWaitsForNoCloseThatOthersHaveYetToStart() throws IOException {
    try (RendezvousServer server =
        new RendezvousServer(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), secret)) {
      call(server, "first", 0, 1);
      call(server, "second", 1, 2);
      assertThat(events).containsSubsequence("first closed on 1", "second connects on 1");
    }
    assertThat(events).noneMatch(event -> event.contains("alone"));
  }

  private void call(RendezvousServer server, String name, int... places) {
    Duration timeout = Duration.ofSeconds(30);
    Round round = server.open(places.length, timeout, roster -> Optional.empty());
    InetSocketAddress driver =
        new InetSocketAddress(InetAddress.getLoopbackAddress(), server.port());
    CountDownLatch closing = new CountDownLatch(places.length);
    IntStream.range(0, places.length)
        .mapToObj(
            rank ->
                CompletableFuture.runAsync(
                    () -> {
                      RankSession.RankAttempt attempt =
                          executors
                              .get(places[rank])
                              .occupy(group, rank, driver, secret)
                              .arrive(
                                  round.id(),
                                  new Member(rank, "" + places[rank], "host"),
                                  timeout,
                                  false,
                                  () -> false);
                      attempt.join(
                          places.length,
                          new TcpBackend(
                              new InetSocketAddress(InetAddress.getLoopbackAddress(), 0),
                              0,
                              "127.0.0.1",
                              TcpOptions.DEFAULT),
                          Map.of(),
                          check -> connect(name, places[rank], closing),
                          () -> {});
                      attempt.finish();
                    },
                    body -> Daemons.start("rank", body)))
        .toList()
        .forEach(CompletableFuture::join);
  }

  private Transport connect(String name, int executor, CountDownLatch closing) {
    events.add(name + " connects on " + executor);
    return new Transport() {
      @Override
      public void launch(List<Step> steps, AbortCheck abortCheck) {
        throw new AssertionError("The ranks make no call.");
      }

      @Override
      public void close() {
        closing.countDown();
        try {
          boolean together = closing.await(3, TimeUnit.SECONDS);
          Thread.sleep(100);
          events.add(name + (together ? " closed on " : " waited alone on ") + executor);
        } catch (InterruptedException e) {
          throw new AssertionError(e);
        }
      }

      @Override
      public void abort() {
        events.add(name + " aborted alone on " + executor);
      }
    };
  }
}
