package io.sparknccl.internal.rendezvous;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(60)
class RendezvousTest {
  private static final Duration TIMEOUT = Duration.ofSeconds(30);
  private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();

  private final Secret secret = Secret.random();
  private final List<RendezvousClient> clients = new CopyOnWriteArrayList<>();
  private final ExecutorService threads = Executors.newCachedThreadPool();
  private RendezvousServer server;

  @BeforeEach
  void listen() throws IOException {
    server = new RendezvousServer(new InetSocketAddress(LOOPBACK, 0), secret);
  }

  @AfterEach
  void stop() {
    clients.forEach(RendezvousClient::close);
    server.close();
    threads.shutdownNow();
  }

  @Test
  void ranksExchangeBytesAndCommit() throws Exception {
    Round round = open(7);
    List<Future<List<Byte>>> ranks =
        IntStream.range(0, 7).mapToObj(rank -> threads.submit(() -> play(round, rank))).toList();
    for (Future<List<Byte>> rank : ranks) {
      assertThat(rank.get()).map(Byte::intValue).containsExactly(0, 1, 2, 3, 4, 5, 6);
    }
    assertThat(round.isCommitted()).isTrue();
  }

  @Test
  void everyRankHearsTheFirstFailure() {
    Round round = open(2);
    RendezvousClient waiting = arrive(secret, round, 0, () -> false);
    Failure failure = new Failure(Failure.Kind.RANK, 1, "boom");
    assertThat(arrive(secret, round, 1, () -> false).fail(failure)).isEqualTo(failure);
    assertThatThrownBy(() -> waiting.ready(0, Map.of())).hasMessage("boom");
  }

  @Test
  void aKilledTaskStopsWaiting() {
    long killedAt = System.nanoTime() + Duration.ofMillis(300).toNanos();
    RendezvousClient client = arrive(secret, open(2), 0, () -> System.nanoTime() - killedAt > 0);
    assertThatThrownBy(() -> client.ready(0, Map.of())).hasMessageContaining("killed");
  }

  @Test
  void aWrongSecretCannotTakeARanksPlace() {
    Round round = open(1);
    RendezvousClient stranger = arrive(Secret.random(), round, 0, () -> false);
    assertThatThrownBy(() -> stranger.ready(0, Map.of()))
        .hasMessageContaining("Cannot reach the driver");
    assertThat(play(round, 0)).containsExactly((byte) 0);
  }

  @Test
  void junkIsDroppedAndTheGroupCarriesOn() throws Exception {
    Round round = open(1);
    try (Socket stranger = new Socket(LOOPBACK, server.port())) {
      stranger.getOutputStream().write(new byte[52]);
      assertThat(stranger.getInputStream().readAllBytes()).as("only the challenge").hasSize(16);
    }
    assertThat(play(round, 0)).containsExactly((byte) 0);
  }

  @Test
  void aHugeFrameIsRefusedEvenAfterTheHandshake() throws Exception {
    try (SocketChannel channel =
        SocketChannel.open(new InetSocketAddress(LOOPBACK, server.port()))) {
      Handshake handshake = Handshake.dialing(secret, 0);
      while (!handshake.advance(channel)) {
        Thread.onSpinWait();
      }
      channel.write(ByteBuffer.allocate(4).putInt(0, Integer.MAX_VALUE));
      assertThat(channel.read(ByteBuffer.allocate(1))).isEqualTo(-1);
    }
  }

  @Test
  void aSilentStrangerIsDroppedWhileTheGroupCarriesOn() throws Exception {
    try (Socket stranger = new Socket(LOOPBACK, server.port())) {
      assertThat(play(open(1), 0)).containsExactly((byte) 0);
      assertThat(stranger.getInputStream().readAllBytes()).as("only the challenge").hasSize(16);
    }
  }

  @Test
  void aRankOfAnEarlierAttemptIsTurnedAway() {
    Round stale = open(1);
    Round round = open(1);
    assertThatThrownBy(() -> arrive(secret, stale, 0, () -> false).ready(0, Map.of()))
        .hasMessageContaining("does not expect rank 0");
    assertThat(play(round, 0)).containsExactly((byte) 0);
  }

  @Test
  void aDriverThatFallsSilentEndsTheRank() throws Exception {
    try (ServerSocketChannel frozen =
            ServerSocketChannel.open().bind(new InetSocketAddress(LOOPBACK, 0));
        RendezvousClient client =
            new RendezvousClient((InetSocketAddress) frozen.getLocalAddress(), secret, () -> {});
        SocketChannel channel = frozen.accept()) {
      Handshake handshake = Handshake.accepting(secret);
      while (!handshake.advance(channel)) {
        Thread.onSpinWait();
      }
      client.arrive(1, new Member(0, "e", "h"), Duration.ofMillis(100), new CallLog(), () -> false);
      assertThatThrownBy(() -> client.ready(0, Map.of()))
          .hasMessageContaining("silent for 3100 ms");
    }
  }

  @Test
  void notesReachTheDriver() {
    Round round = open(1);
    List<String> notes = new CopyOnWriteArrayList<>();
    round.onNote(notes::add);
    RendezvousClient client = arrive(secret, round, 0, () -> false);
    client.note("halfway");
    client.ready(0, Map.of());
    assertThat(notes).containsExactly("halfway");
  }

  @Test
  void aTakenPortGivesWayToALaterOneIfThatIsAllowed() throws IOException {
    InetSocketAddress taken = new InetSocketAddress(LOOPBACK, server.port());
    assertThatThrownBy(() -> Sockets.listen(taken, 0)).isInstanceOf(java.net.BindException.class);
    try (ServerSocketChannel later = Sockets.listen(taken, 16)) {
      assertThat(later.socket().getLocalPort()).isBetween(server.port() + 1, server.port() + 16);
    }
  }

  /** It prints what the manual quotes. Each rank's offer is as long as a TCP rank's address. */
  @Test
  void aThousandRanksJoinAndCommit() throws Exception {
    int size = 1000;
    java.lang.management.ThreadMXBean clock =
        java.lang.management.ManagementFactory.getThreadMXBean();
    Round round = open(size);
    AtomicLong joined = new AtomicLong();
    long start = System.nanoTime();
    List<Future<Integer>> ranks =
        IntStream.range(0, size)
            .mapToObj(
                rank ->
                    threads.submit(
                        () -> {
                          RendezvousClient client = arrive(secret, round, rank, () -> false);
                          client.ready(0, Map.of());
                          joined.accumulateAndGet(System.nanoTime() - start, Math::max);
                          int last =
                              client
                                  .exchange(ByteBuffer.allocate(80).putInt(rank).array())
                                  .get(size - 1)
                                  .getInt(0);
                          client.finish();
                          return last;
                        }))
            .toList();
    for (Future<Integer> rank : ranks) {
      assertThat(rank.get()).isEqualTo(size - 1);
    }
    assertThat(round.isCommitted()).isTrue();
    long cpu =
        Thread.getAllStackTraces().keySet().stream()
            .filter(thread -> thread.getName().equals("spark-nccl-rendezvous"))
            .mapToLong(thread -> clock.getThreadCpuTime(thread.getId()))
            .sum();
    System.out.printf(
        "%d ranks joined in %d ms and committed in %d ms; the driver spent %d us of CPU on each%n",
        size, joined.get() / 1_000_000, (System.nanoTime() - start) / 1_000_000, cpu / 1000 / size);
  }

  @Test
  void dismissingNamesTheRanksThatStay() {
    play(open(1), 0);
    assertThat(server.dismissAll(Duration.ofMillis(50))).containsExactly(new Member(0, "e", "h"));
    clients.get(0).close();
    assertThat(server.dismissAll(TIMEOUT)).isEmpty();
  }

  private Round open(int size) {
    return server.open(size, TIMEOUT, all -> Optional.empty());
  }

  private RendezvousClient arrive(Secret key, Round round, int rank, BooleanSupplier killed) {
    RendezvousClient client =
        new RendezvousClient(new InetSocketAddress(LOOPBACK, server.port()), key, () -> {});
    clients.add(client);
    client.arrive(round.id(), new Member(rank, "e", "h"), TIMEOUT, new CallLog(), killed);
    return client;
  }

  private List<Byte> play(Round round, int rank) {
    RendezvousClient client = arrive(secret, round, rank, () -> false);
    assertThat(client.ready(0, Map.of())).isEqualTo(round.id());
    List<Byte> offers =
        client.exchange(new byte[] {(byte) rank}).stream().map(b -> b.get(0)).toList();
    client.finish();
    return offers;
  }
}
