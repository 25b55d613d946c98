package io.sparknccl.internal.rendezvous;

import io.sparknccl.internal.rendezvous.Failure.Kind;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * A rank's end. One thread at a time takes it through a round: {@link #arrive}, {@link #ready}, any
 * {@link #exchange}, then {@link #finish} or {@link #fail}. After a finish it can serve another
 * round. A thread of its own sends heartbeats and hears of failures.
 *
 * <p>Every wait ends in a {@link FailureException} once the round has failed, the driver has gone
 * or the task is killed.
 */
public final class RendezvousClient implements AutoCloseable {
  private static final long HEARTBEAT_MILLIS = 100;
  private static final int CALLS_PER_FRAME = 1000;
  private static final Duration LONGEST_PAUSE = Duration.ofSeconds(1);
  private static final Duration VERDICT_PATIENCE = Duration.ofSeconds(2);
  private static final Duration DRIVER_PATIENCE = Duration.ofSeconds(3);

  private final InetSocketAddress driver;
  private final Selector selector;
  private final Link link;
  private final Runnable onEnd;
  private final Queue<Message> replies = new ArrayDeque<>();

  private volatile @Nullable Failure ending;
  private volatile boolean closed;
  private volatile long lastHeard;
  private @Nullable CallLog calls;
  private Duration timeout = Duration.ZERO;
  private BooleanSupplier killed = () -> false;

  /**
   * Starts to connect.
   *
   * @param onEnd runs once, on the client's thread, when {@link #ending} becomes present
   */
  public RendezvousClient(InetSocketAddress driver, Secret secret, Runnable onEnd) {
    this.driver = driver;
    this.onEnd = onEnd;
    Handshake handshake = Handshake.dialing(secret, 0);
    SocketChannel channel = null;
    try {
      channel = Sockets.dial(driver);
      this.selector = Selector.open();
      this.link = new Link(channel, selector, handshake);
    } catch (IOException e) {
      if (channel != null) {
        Sockets.closeQuietly(channel);
      }
      throw new FailureException(Kind.CONNECTION, unreachable(driver, e), e);
    }
    Daemons.start("spark-nccl-heartbeat", this::listen);
  }

  /** Enters a round, and reports {@code calls} to the driver until it ends. */
  public synchronized void arrive(
      long round, Member member, Duration timeout, CallLog calls, BooleanSupplier killed) {
    this.timeout = timeout;
    this.calls = calls;
    this.killed = killed;
    this.lastHeard = System.nanoTime();
    link.send(new Message.Arrive(round, member));
  }

  /**
   * Waits for all ranks.
   *
   * @param held the communicator that this rank still holds, or 0
   * @return the communicator to use: {@code held}, or a new one that all must now build
   */
  public long ready(long held, Map<String, String> facts) {
    return ask(new Message.Ready(held, facts), Message.Start.class).communicator();
  }

  /** Gives a few bytes to all ranks, and returns every rank's, in rank order. */
  public List<ByteBuffer> exchange(byte[] offer) {
    return ask(new Message.Offer(ByteBuffer.wrap(offer)), Message.Offers.class).all();
  }

  /** Sends a line for the driver's log. */
  public void note(String text) {
    link.send(new Message.Note(false, text));
  }

  /** As {@link #note}, for a warning. */
  public void warn(String text) {
    link.send(new Message.Note(true, text));
  }

  /** Waits until all ranks have finished and the driver has found their calls the same. */
  public synchronized void finish() {
    heartbeat();
    ask(new Message.Finished(), Message.Commit.class);
    calls = null;
    killed = () -> false;
  }

  /**
   * Reports a failure and waits briefly for the driver to have it. Call it before breaking any
   * connection, or a peer's complaint about that could reach the driver first.
   *
   * @return the round's first failure, which may be another rank's
   */
  public synchronized Failure fail(Failure failure) {
    heartbeat();
    link.send(new Message.Failed(failure));
    long deadline = System.nanoTime() + VERDICT_PATIENCE.toNanos();
    boolean interrupted = false;
    while (ending == null && System.nanoTime() < deadline) {
      interrupted |= pause(deadline);
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
    return ending().orElse(failure);
  }

  /** Why this connection is of no more use: a failure, a dismissal, or the loss of the driver. */
  public Optional<Failure> ending() {
    return Optional.ofNullable(ending);
  }

  /** Throws if the round cannot go on. It takes no lock and allocates nothing. */
  public void check() {
    Failure failure = ending;
    if (failure != null) {
      throw new FailureException(failure.kind(), failure.message());
    }
    if (killed.getAsBoolean() || Thread.currentThread().isInterrupted()) {
      throw new FailureException(Kind.CANCELLED, "Cannot continue: the task was killed.");
    }
  }

  @Override
  public void close() {
    closed = true;
    link.close();
  }

  private synchronized <T extends Message> T ask(Message question, Class<T> answer) {
    link.send(question);
    // The driver keeps the real deadlines. This one is for a driver that has frozen.
    Duration limit = timeout.multipliedBy(2).plus(Round.LOADING_ALLOWANCE).plus(VERDICT_PATIENCE);
    long start = System.nanoTime();
    while (replies.isEmpty()) {
      check();
      if (System.nanoTime() - start > limit.toNanos()) {
        throw new FailureException(
            Kind.TIMEOUT, "Cannot continue: no answer from the driver in " + Messages.time(limit));
      }
      if (pause(start + limit.toNanos())) {
        Thread.currentThread().interrupt();
      }
    }
    return answer.cast(replies.remove());
  }

  /** Waits a while for news, and returns whether the thread was interrupted. */
  private synchronized boolean pause(long deadline) {
    try {
      TimeUnit.NANOSECONDS.timedWait(
          this, Math.min(deadline - System.nanoTime(), LONGEST_PAUSE.toNanos()));
      return false;
    } catch (InterruptedException e) {
      return true;
    }
  }

  private synchronized void heartbeat() {
    if (calls != null) {
      List<Call> news = calls.takeNews();
      int sent = 0;
      do {
        int end = Math.min(news.size(), sent + CALLS_PER_FRAME);
        link.send(new Message.Heartbeat(news.subList(sent, end)));
        sent = end;
      } while (sent < news.size());
    }
  }

  private void listen() {
    long nextHeartbeat = System.nanoTime();
    try {
      while (!closed) {
        selector.select(key -> {}, HEARTBEAT_MILLIS);
        link.pump(this::receive);
        wakeIfKilled();
        if (link.isProven() && System.nanoTime() - nextHeartbeat >= 0) {
          nextHeartbeat = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(HEARTBEAT_MILLIS);
          heartbeat();
          checkDriver();
        }
      }
    } catch (IOException | RuntimeException | Error e) {
      end(new Failure(Kind.CONNECTION, Failure.NO_RANK, unreachable(driver, e)));
    } finally {
      link.close();
      Sockets.closeQuietly(selector);
    }
  }

  /** A kill need not interrupt the waiting thread. This thread is awake anyway, so it looks. */
  private synchronized void wakeIfKilled() {
    if (killed.getAsBoolean()) {
      notifyAll();
    }
  }

  /** A driver whose host has gone closes no connection, and ranks would work on for nobody. */
  private synchronized void checkDriver() throws IOException {
    Duration limit = timeout.plus(DRIVER_PATIENCE);
    if (calls != null && System.nanoTime() - lastHeard > limit.toNanos()) {
      throw new IOException("it has been silent for " + Messages.time(limit));
    }
  }

  private void receive(Message message) {
    lastHeard = System.nanoTime();
    if (message instanceof Message.Heartbeat) {
      return;
    }
    if (message instanceof Message.Failed failed) {
      // The latest calls let the driver explain a mismatch even while this rank is busy.
      heartbeat();
      end(failed.failure());
      return;
    }
    synchronized (this) {
      replies.add(message);
      notifyAll();
    }
  }

  private void end(Failure failure) {
    synchronized (this) {
      if (ending != null) {
        return;
      }
      ending = failure;
      notifyAll();
    }
    onEnd.run();
  }

  private static String unreachable(InetSocketAddress driver, Throwable cause) {
    return "Cannot reach the driver at %s:%d: %s."
        .formatted(driver.getHostString(), driver.getPort(), cause.getMessage());
  }
}
