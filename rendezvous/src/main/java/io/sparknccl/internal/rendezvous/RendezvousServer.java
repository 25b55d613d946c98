package io.sparknccl.internal.rendezvous;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The driver's end: one thread that serves a group's connections, one {@link Round} at a time.
 *
 * <p>A connection outlives its round, and a rank keeps its communicator exactly as long as its
 * connection. A rank that is dismissed releases the communicator before it hangs up, so a closed
 * connection means freed resources.
 */
public final class RendezvousServer implements AutoCloseable {
  private static final long TICK_MILLIS = 50;
  private static final int MAX_UNPROVEN = 4096;
  private static final Duration CLOSE_PATIENCE = Duration.ofSeconds(5);
  private static final Duration HEARTBEAT = Duration.ofSeconds(1);

  private final Secret secret;
  private final ServerSocketChannel listener;
  private final Selector selector;
  private final Set<Connection> connections = ConcurrentHashMap.newKeySet();
  private final Set<Connection> unproven = new LinkedHashSet<>();
  private final AtomicLong lastRoundId = new AtomicLong();
  private final Thread thread;
  private volatile @Nullable Round current;
  private volatile boolean closed;
  private long lastHeartbeat = System.nanoTime();

  /** Starts listening; port 0 picks a free one. */
  public RendezvousServer(InetSocketAddress address, Secret secret) throws IOException {
    this(Sockets.listen(address), secret);
  }

  /** Takes over a listener from {@link Sockets#listen}. */
  public RendezvousServer(ServerSocketChannel listener, Secret secret) throws IOException {
    this.secret = secret;
    this.listener = listener;
    try {
      this.selector = Selector.open();
      listener.register(selector, SelectionKey.OP_ACCEPT);
    } catch (IOException e) {
      Sockets.closeQuietly(listener);
      throw e;
    }
    this.thread = Daemons.start("spark-nccl-rendezvous", this::serve);
  }

  public int port() {
    return listener.socket().getLocalPort();
  }

  /** Starts expecting {@code size} ranks. Ranks of earlier rounds are turned away from now on. */
  public Round open(int size, Duration timeout, RosterCheck rosterCheck) {
    long id = lastRoundId.incrementAndGet();
    Runnable dismissBystanders = () -> dismiss(c -> c.round == null || c.round.id() != id);
    Round round = new Round(id, size, timeout, rosterCheck, System::nanoTime, dismissBystanders);
    current = round;
    return round;
  }

  /**
   * Tells every connected rank to release its communicator, and waits up to {@code patience} for
   * them to do so. It does not wait for ranks that have fallen silent.
   *
   * @return the ranks that have not
   */
  public List<Member> dismissAll(Duration patience) {
    List<Connection> waitingFor = dismiss(connection -> true);
    long deadline = System.nanoTime() + patience.toNanos();
    // An interrupted caller is cleaning up too, and needs the slots free as much as any.
    boolean interrupted = Thread.interrupted();
    while (waitingFor.stream().anyMatch(c -> connections.contains(c) && !c.isSilent())
        && System.nanoTime() < deadline) {
      LockSupport.parkNanos(1_000_000);
      interrupted |= Thread.interrupted();
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
    return waitingFor.stream()
        .filter(connections::contains)
        .flatMap(connection -> Stream.ofNullable(connection.participant))
        .map(participant -> participant.member)
        .toList();
  }

  @Override
  public void close() {
    if (closed) {
      return;
    }
    failCurrent("Cannot finish: the group was closed.");
    dismissAll(CLOSE_PATIENCE);
    closed = true;
    selector.wakeup();
    try {
      thread.join(CLOSE_PATIENCE.toMillis());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private List<Connection> dismiss(Predicate<Connection> which) {
    String reason = "Cannot continue: the driver has released this communicator.";
    Message dismissal =
        new Message.Failed(new Failure(Failure.Kind.CANCELLED, Failure.NO_RANK, reason));
    List<Connection> chosen =
        connections.stream().filter(c -> c.link.isProven()).filter(which).toList();
    chosen.forEach(connection -> connection.link.send(dismissal));
    return chosen;
  }

  private void failCurrent(String message) {
    Round round = current;
    if (round != null) {
      round.fail(new Failure(Failure.Kind.REFUSED, Failure.NO_RANK, message));
    }
  }

  private void serve() {
    long nextTick = System.nanoTime();
    try {
      while (!closed) {
        selector.select(this::handle, TICK_MILLIS);
        if (System.nanoTime() - nextTick >= 0) {
          nextTick = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(TICK_MILLIS);
          tick();
        }
      }
    } catch (IOException | RuntimeException | Error e) {
      failCurrent("Cannot finish: the driver's rendezvous stopped: " + e);
    } finally {
      connections.forEach(this::drop);
      Sockets.closeQuietly(listener);
      Sockets.closeQuietly(selector);
    }
  }

  private void tick() {
    long now = System.nanoTime();
    unproven.stream()
        .filter(connection -> now - connection.accepted > Handshake.PATIENCE.toNanos())
        .toList()
        .forEach(this::drop);
    if (now - lastHeartbeat > HEARTBEAT.toNanos()) {
      lastHeartbeat = now;
      // A stopped rank reads nothing, so what is sent to it would pile up.
      connections.stream()
          .filter(Connection::isWorking)
          .forEach(c -> c.link.send(new Message.Heartbeat(List.of())));
    }
    Round round = current;
    if (round != null) {
      round.checkDeadlines();
    }
  }

  private void handle(SelectionKey key) {
    if (!(key.attachment() instanceof Connection connection)) {
      accept();
      return;
    }
    try {
      connection.link.pump(message -> receive(connection, message));
      if (connection.link.isProven()) {
        unproven.remove(connection);
      }
    } catch (IOException e) {
      drop(connection);
    }
  }

  private void accept() {
    SocketChannel channel = null;
    try {
      while ((channel = listener.accept()) != null) {
        Link link = new Link(Sockets.configure(channel), selector, Handshake.accepting(secret));
        Connection connection = new Connection(link);
        link.attach(connection);
        connections.add(connection);
        unproven.add(connection);
        channel = null;
        if (unproven.size() > MAX_UNPROVEN) {
          drop(unproven.iterator().next());
        }
      }
    } catch (IOException e) {
      // One dialer is lost, and says so itself. The group goes on.
      if (channel != null) {
        Sockets.closeQuietly(channel);
      }
    }
  }

  private void receive(Connection connection, Message message) {
    Round round = connection.round;
    Participant participant = connection.participant;
    if (message instanceof Message.Arrive arrival) {
      round = current;
      if (round != null) {
        connection.round = round;
        connection.participant = round.arrive(arrival, connection.link::send);
      }
    } else if (round != null && participant != null) {
      round.receive(participant, message);
    }
  }

  private void drop(Connection connection) {
    connection.link.close();
    Round round = connection.round;
    Participant participant = connection.participant;
    if (round != null && participant != null) {
      round.disconnected(participant);
    }
    unproven.remove(connection);
    connections.remove(connection);
  }

  private static final class Connection {
    final Link link;
    final long accepted = System.nanoTime();
    volatile @Nullable Round round;
    volatile @Nullable Participant participant;

    Connection(Link link) {
      this.link = link;
    }

    boolean isSilent() {
      Round own = round;
      Participant rank = participant;
      return own != null && rank != null && own.isSilent(rank);
    }

    boolean isWorking() {
      Round own = round;
      return own != null && participant != null && !own.isCommitted() && !isSilent();
    }
  }
}
