package io.sparknccl.internal.comm;

import static java.util.Objects.requireNonNull;

import io.sparknccl.internal.rendezvous.CallLog;
import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.FailureException;
import io.sparknccl.internal.rendezvous.Member;
import io.sparknccl.internal.rendezvous.RendezvousClient;
import io.sparknccl.internal.rendezvous.Secret;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A rank's place in a group: its connection to the driver and its transport, which live and die
 * together. A task occupies it for one round; between rounds it stays warm until the driver
 * dismisses it or goes away.
 */
public final class RankSession {
  private final Secret secret;
  private final Consumer<RankSession> onClosed;
  private final RendezvousClient client;
  private final Runnable beforeConnect;
  private final Completion released = new Completion();
  private boolean occupied = true;
  private boolean closed;
  private volatile @Nullable TransportThread transportThread;
  private long communicatorId;

  /**
   * Connects to the driver. The new session is occupied by the caller.
   *
   * @param beforeConnect runs once all ranks know that they must build a new transport
   */
  public RankSession(
      InetSocketAddress driver,
      Secret secret,
      Runnable beforeConnect,
      Consumer<RankSession> onClosed) {
    this.beforeConnect = beforeConnect;
    this.secret = secret;
    this.onClosed = onClosed;
    this.client = new RendezvousClient(driver, secret, this::closeIfVacant);
  }

  /** Takes a warm session, and returns false if it is in use or has ended. */
  public synchronized boolean occupy() {
    if (occupied || closed || client.ending().isPresent()) {
      return false;
    }
    occupied = true;
    return true;
  }

  /**
   * Enters a round. The attempt must end in {@link RankAttempt#finish} or {@link RankAttempt#fail}.
   */
  public RankAttempt arrive(
      long round, Member member, Duration timeout, boolean strict, BooleanSupplier killed) {
    RankAttempt attempt =
        new RankAttempt(round, new Health(member, timeout, strict, client::check, client::fail));
    client.arrive(round, member, timeout, attempt.log, killed);
    return attempt;
  }

  /** Releases the transport and hangs up, unless a task is here. */
  public void closeIfVacant() {
    synchronized (this) {
      if (occupied || closed) {
        return;
      }
      closed = true;
    }
    released.run(() -> release(TransportThread::close));
  }

  /** As {@link #closeIfVacant}, but also waits where another thread is closing it. */
  public void closeAndWaitIfVacant() {
    closeIfVacant();
    synchronized (this) {
      if (!closed) {
        return;
      }
    }
    released.await(() -> {});
  }

  private void release(Consumer<TransportThread> stop) {
    Optional.ofNullable(transportThread).ifPresent(stop);
    onClosed.accept(this);
    client.close();
  }

  /** One round in this session. */
  public final class RankAttempt {
    private final long round;
    private final Health health;
    private final CallLog log = new CallLog();
    private @Nullable CheckedCommunicator communicator;
    private boolean over;

    private RankAttempt(long round, Health health) {
      this.round = round;
      this.health = health;
    }

    /**
     * Waits for the other ranks, and returns a communicator over the warm transport or a new one.
     *
     * @param more facts for the driver's roster, beside the back end's own
     * @param known how to connect without asking the other ranks, if that is known
     * @param afterClose runs when the communicator is closed
     */
    public CheckedCommunicator join(
        int size,
        Backend backend,
        Map<String, String> more,
        Backend.@Nullable Connector known,
        Runnable afterClose) {
      Secret roundSecret = secret.derive(round);
      Map<String, String> facts = new HashMap<>(backend.facts());
      facts.putAll(more);
      long agreed = client.ready(communicatorId, facts);
      if (agreed != communicatorId) {
        Optional.ofNullable(transportThread).ifPresent(TransportThread::close);
        transportThread = null;
        beforeConnect.run();
        int rank = health.member().rank();
        Backend.Connector connector =
            known != null ? known : backend.prepare(rank, size, roundSecret, client::exchange);
        transportThread =
            TransportThread.connect(
                backend,
                connector,
                health.deadline("connecting the ranks", backend::connectionAdvice));
        communicatorId = agreed;
      }
      communicator =
          new CheckedCommunicator(
              requireNonNull(transportThread), health, size, log, roundSecret, afterClose);
      return communicator;
    }

    public Meter meter() {
      return health.meter();
    }

    /** As {@link Backend.Exchange}, through the driver. Only the task's own thread may call it. */
    public List<ByteBuffer> exchange(byte[] offer) {
      return client.exchange(offer);
    }

    /** Sends a line for the driver's log. */
    public void note(String text) {
      client.note(text);
    }

    /** As {@link #note}, for a warning. */
    public void warn(String text) {
      client.warn(text);
    }

    /** Waits until all ranks have finished and agree, then leaves the session warm. */
    public void finish() {
      requireNonNull(communicator).close();
      // A failure counts even if the rank's code caught it.
      health.check();
      client.finish();
      over = true;
      synchronized (RankSession.this) {
        occupied = false;
      }
      if (client.ending().isPresent()) {
        closeIfVacant();
      }
    }

    /** Tells the other ranks why this one is about to stop. */
    public void report(Throwable error) {
      try {
        // What a killed task throws is an effect of the kill.
        health.check();
        health.fail("the call", error);
      } catch (FailureException expected) {
        // The earlier failure stands.
      }
    }

    /**
     * Reports why the rank stopped, and releases everything.
     *
     * @return the round's first failure, on any rank; empty if this attempt was already over
     */
    public Optional<Failure> fail(Throwable error) {
      if (over) {
        return Optional.empty();
      }
      over = true;
      report(error);
      try {
        Optional.ofNullable(communicator).ifPresent(CheckedCommunicator::close);
      } finally {
        release(TransportThread::abort);
      }
      return health.verdict();
    }
  }
}
