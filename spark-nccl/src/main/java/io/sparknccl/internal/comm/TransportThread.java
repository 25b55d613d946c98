package io.sparknccl.internal.comm;

import static java.util.Objects.requireNonNull;

import io.sparknccl.internal.rendezvous.Daemons;
import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.FailureException;
import io.sparknccl.internal.rendezvous.Messages;
import java.time.Duration;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A transport and the thread that runs its jobs in order. It outlives calls, which is what keeps a
 * communicator warm. Callers never enter native code that could hang, so their waits always end.
 */
public final class TransportThread {
  private static final System.Logger LOG = System.getLogger(TransportThread.class.getName());
  private static final Duration STOP_PATIENCE = Duration.ofSeconds(10);

  private final Backend backend;
  private final Queue<Runnable> queue = new ConcurrentLinkedQueue<>();
  private final AtomicInteger unfinished = new AtomicInteger();
  private final Object transportLock = new Object();
  private final Completion stopped = new Completion();
  private final AtomicBoolean stopping = new AtomicBoolean();
  private final Thread thread;
  private volatile @Nullable Transport transport;

  private TransportThread(Backend backend) {
    this.backend = backend;
    this.thread = Daemons.start("spark-nccl-" + backend.name(), this::work);
  }

  /** Starts a thread and connects it to the other ranks. */
  public static TransportThread connect(
      Backend backend, Backend.Connector connector, AbortCheck abortCheck) {
    TransportThread transportThread = new TransportThread(backend);
    Completion connected = new Completion();
    transportThread.enqueue(
        () -> connected.run(() -> transportThread.transport = connector.connect(abortCheck)));
    try {
      connected.await(abortCheck);
      return transportThread;
    } catch (RuntimeException | Error e) {
      transportThread.abort();
      throw e;
    }
  }

  public Backend backend() {
    return backend;
  }

  /** The transport. Only a job may call its methods, unless they say otherwise. */
  public Transport transport() {
    return requireNonNull(transport);
  }

  /** Queues a job, which must not throw. */
  void enqueue(Runnable job) {
    synchronized (queue) {
      if (stopping.get()) {
        throw new FailureException(Failure.Kind.CANCELLED, "Cannot continue: the rank has ended.");
      }
      add(job);
    }
  }

  /** As {@link #enqueue}, but saves the hand-over where this thread may run the job at once. */
  void runSoon(Runnable job) {
    if (backend.needsOwnThread() || unfinished.get() > 0) {
      enqueue(job);
      return;
    }
    synchronized (transportLock) {
      job.run();
    }
  }

  /** Releases a healthy transport, after the queued jobs. The wait is bounded. */
  public void close() {
    stop(Transport::close);
  }

  /** Releases the transport of a failed call, whose jobs end by their abort check. */
  public void abort() {
    stop(Transport::abort);
  }

  /** Closes or aborts, as the rank's health suggests. */
  void stop(Health health) {
    stop(health.verdict().isEmpty() ? Transport::close : Transport::abort);
  }

  private void stop(Consumer<Transport> release) {
    synchronized (queue) {
      if (stopping.compareAndSet(false, true)) {
        add(() -> stopped.run(() -> Optional.ofNullable(transport).ifPresent(release)));
      }
    }
    try {
      if (!stopped.await(() -> {}, STOP_PATIENCE.toNanos())) {
        LOG.log(
            System.Logger.Level.WARNING,
            "The {0} communicator did not stop within {1}; its memory stays in use",
            backend.name(),
            Messages.time(STOP_PATIENCE));
      }
    } catch (RuntimeException e) {
      LOG.log(
          System.Logger.Level.WARNING,
          "The " + backend.name() + " communicator did not stop cleanly",
          e);
    }
  }

  private void add(Runnable job) {
    unfinished.incrementAndGet();
    queue.add(job);
    LockSupport.unpark(thread);
  }

  private void work() {
    while (!stopped.isDone()) {
      Spin.until(() -> !queue.isEmpty());
      if (!runNext()) {
        LockSupport.park(this);
      }
    }
  }

  /** A method of its own, so that an idle thread holds on to no job. */
  private boolean runNext() {
    Runnable job = queue.poll();
    if (job == null) {
      return false;
    }
    synchronized (transportLock) {
      job.run();
      unfinished.decrementAndGet();
    }
    return true;
  }
}
