package io.sparknccl.internal.table;

import ai.rapids.cudf.Cuda;
import ai.rapids.cudf.Table;
import io.sparknccl.internal.cuda.DevicePool;
import io.sparknccl.internal.rendezvous.Daemons;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Threads that read a rank's parts, several at a time, so that reading files, copying and the GPU's
 * work overlap. Parts get their share of the device memory in order, so the first unfinished part
 * never waits for a later one.
 */
final class PartReaders implements AutoCloseable {
  /** More threads than this only wait for the GPU, and cuDF waits by spinning. */
  private static final int MAX_READERS = 8;

  private static final Duration PATIENCE = Duration.ofSeconds(2);
  private static final Duration RECEIVER_PATIENCE = Duration.ofMinutes(1);

  /** A new thread needs a new CUDA stream, so threads stay for the next call. */
  private static final long KEEP_SECONDS = 5;

  private static final Executor READERS =
      new ThreadPoolExecutor(
          0,
          Integer.MAX_VALUE,
          KEEP_SECONDS,
          TimeUnit.SECONDS,
          new SynchronousQueue<>(),
          body -> Daemons.create("spark-nccl-read", body));

  /** A process has one rank on a GPU at a time, which sets the number of threads. */
  @SuppressWarnings("ErroneousThreadPoolConstructorChecker") // Only the core size counts.
  private static final ThreadPoolExecutor FILES =
      new ThreadPoolExecutor(
          1,
          Integer.MAX_VALUE,
          KEEP_SECONDS,
          TimeUnit.SECONDS,
          new LinkedBlockingQueue<>(),
          body -> Daemons.create("spark-nccl-files", body));

  static {
    FILES.allowCoreThreadTimeOut(true);
  }

  /** Takes the tables of a part, which it borrows, on the thread that reads the part. */
  interface Receiver {
    void accept(int part, Table table, PartReaders readers);

    /** The part still has its share of the memory. */
    default void finished(int part, PartReaders readers) {}
  }

  private final List<Part> parts;
  private final Receiver receiver;
  private final long budget;

  private final AtomicInteger next = new AtomicInteger();
  private final AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();
  private final LongAdder bytes = new LongAdder();
  private final AtomicInteger receiving = new AtomicInteger();
  private volatile long progressNanos = System.nanoTime();
  private volatile boolean stopped;

  // Guarded by this.
  private final BitSet admitted = new BitSet();
  private final List<BooleanSupplier> awaited = new ArrayList<>();
  private long reserved;
  private int running;

  /**
   * Starts the threads.
   *
   * @param asTask runs a thread's reading, on that thread
   * @param tenths of the free device memory that the reading may take
   */
  PartReaders(List<Part> parts, int threads, Executor asTask, int tenths, Receiver receiver) {
    this.parts = parts;
    this.receiver = receiver;
    boolean keeps = parts.stream().anyMatch(Part::isCached);
    this.budget = (keeps ? TableStore.workingRoom() : DevicePool.available()) / 10 * tenths;
    FILES.setCorePoolSize(threads);
    int readers = Math.min(parts.size(), Math.max(2, Math.min(threads, MAX_READERS)));
    this.running = readers;
    for (int i = 0; i < readers; i++) {
      READERS.execute(() -> asTask.execute(this::readParts));
    }
  }

  /**
   * Waits briefly, and returns whether all threads have ended or wait for what only the caller can
   * bring about. None calls CUDA then.
   */
  @SuppressWarnings("WaitNotInLoop") // The caller loops.
  synchronized boolean awaitIdle(Duration patience) throws InterruptedException {
    if (!isIdle()) {
      wait(patience.toMillis());
    }
    return isIdle();
  }

  /** Makes a reading thread wait. Its condition may change only inside {@link #change}. */
  synchronized void await(BooleanSupplier condition) {
    awaited.add(condition);
    try {
      if (!condition.getAsBoolean()) {
        notifyAll();
      }
      while (!condition.getAsBoolean()) {
        checkRunning();
        wait();
      }
    } catch (InterruptedException e) {
      throw new CancellationException();
    } finally {
      awaited.remove(condition);
    }
  }

  /** Changes what threads may be waiting for. */
  synchronized void change(Runnable change) {
    change.run();
    progressNanos = System.nanoTime();
    notifyAll();
  }

  /** What the first part to fail threw. */
  Optional<Throwable> failure() {
    return Optional.ofNullable(failure.get());
  }

  /** How long no thread has shown a sign of life. */
  Duration silence() {
    return Duration.ofNanos(System.nanoTime() - progressNanos);
  }

  /** How many went to the GPU. */
  long bytes() {
    return bytes.sum();
  }

  void checkRunning() {
    progressNanos = System.nanoTime();
    if (stopped) {
      throw new CancellationException();
    }
  }

  /**
   * Stops the threads, and waits for them. One that is stuck in a file system or in cuDF's decoder
   * uses only its own memory and is left behind, but a receiver may use what the caller will free.
   */
  @Override
  public synchronized void close() {
    stop();
    boolean interrupted = false;
    long start = System.nanoTime();
    while (running > 0
        && System.nanoTime() - start
            < (receiving.get() > 0 ? RECEIVER_PATIENCE : PATIENCE).toNanos()) {
      try {
        wait(100);
      } catch (InterruptedException e) {
        interrupted = true;
      }
    }

    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private synchronized boolean isIdle() {
    return running == 0
        || (!stopped
            && awaited.size() == running
            && awaited.stream().noneMatch(BooleanSupplier::getAsBoolean));
  }

  private void stop() {
    change(() -> stopped = true);
  }

  private void fail(Throwable error) {
    failure.compareAndSet(null, error);
    stop();
  }

  private void readParts() {
    try {
      Cuda.autoSetDevice();
      for (int i = next.getAndIncrement(); i < parts.size(); i = next.getAndIncrement()) {
        checkRunning();
        try (Reading reading = new Reading(i)) {
          parts.get(i).read(reading);

          receiver.finished(i, this);
        }
      }
    } catch (RuntimeException | Error e) {
      fail(e);
    } finally {
      change(() -> running--);
    }
  }

  /** Waits for a part's turn, and until there is room for it or it is alone. */
  private synchronized void grow(int part, long from, long to) {
    await(
        () ->
            admitted.nextClearBit(0) >= part
                && (reserved == from || reserved - from + to <= budget));
    reserved += to - from;
  }

  private synchronized void settle(int part, long change) {
    admitted.set(part);
    reserved += change;
    notifyAll();
  }

  private final class Reading implements Part.Output, AutoCloseable {
    private final int part;
    private long share;
    private boolean whole;

    Reading(int part) {
      this.part = part;
    }

    @Override
    public long budget() {
      return budget;
    }

    @Override
    public void reserveAhead(long little, long wanted) {
      synchronized (PartReaders.this) {
        grow(part, share, little);
        share = little;
        // The next part's upload starts only once this one has its whole share.
        if (reserved - share + wanted <= budget) {
          reserve(wanted);
        }
      }
    }

    @Override
    public void reserve(long wanted) {
      if (!whole) {
        grow(part, share, wanted);
        share = wanted;
        settle(part, 0);
        whole = true;
      }
    }

    @Override
    public void add(Table table) {
      if (table.getRowCount() == 0) {
        return;
      }
      receiving.incrementAndGet();
      try {
        checkRunning();
        try {
          receiver.accept(part, table, PartReaders.this);
        } finally {
          // Another thread may read or free these columns next, on a stream of its own.
          Cuda.DEFAULT_STREAM.sync();
        }
      } catch (RuntimeException | Error e) {
        // This is no fault of the part, which must not explain it as its own.
        fail(e);
        checkRunning();
      } finally {
        receiving.decrementAndGet();
      }
    }

    @Override
    public void count(long more) {
      bytes.add(more);
    }

    @Override
    public void checkRunning() {
      PartReaders.this.checkRunning();
    }

    @Override
    public Executor fileThreads() {
      return FILES;
    }

    @Override
    public void close() {
      settle(part, -share);
    }
  }
}
