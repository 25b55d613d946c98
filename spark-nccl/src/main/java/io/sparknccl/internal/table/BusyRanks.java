package io.sparknccl.internal.table;

import io.sparknccl.Communicator;
import io.sparknccl.internal.comm.Backend;
import io.sparknccl.internal.rows.SourceDeclined;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Iterator;
import org.jspecify.annotations.Nullable;

/**
 * Lets ranks wait for one that reads or computes for long, without using up the timeout: a rank
 * that is still at work says so a few times in each timeout. One thread uses it.
 *
 * <p>The word goes through the driver. A collective can deadlock with other threads of its process
 * that load a kernel or pin memory, as cuDF's do, so none may run while any rank reads.
 */
public final class BusyRanks {
  private static final int DONE = 0;
  private static final int WORKING = 1;
  private static final int DECLINED = 2;

  private static final Duration LONGEST_SILENCE = Duration.ofSeconds(1);

  private final Communicator comm;
  private final Backend.Exchange exchange;
  private final long periodNanos;
  private long lastNanos = System.nanoTime();

  public BusyRanks(Communicator comm, Backend.Exchange exchange, Duration timeout) {
    this.exchange = exchange;
    this.comm = comm;
    this.periodNanos = periodNanos(timeout);
  }

  /** How often a rank that is at work must say so. */
  public static long periodNanos(Duration timeout) {
    return Math.min(LONGEST_SILENCE.toNanos(), timeout.toNanos() / 4);
  }

  /** Call it often while this rank works. */
  public void stillWorking() {
    comm.checkHealth();
    if (System.nanoTime() - lastNanos >= periodNanos) {
      share(WORKING, null);
    }
  }

  /** Waits until all ranks have finished. */
  public void finish() {
    while (share(DONE, null) == WORKING) {
      // Each round waits for the working ranks' next word.
    }
  }

  /**
   * Returns a rank's result, which it may take long to make. At its end, all ranks have finished.
   */
  public <T> Iterator<T> whileWorking(Iterator<T> result) {
    return new Iterator<>() {
      private boolean ended;

      @Override
      public boolean hasNext() {
        if (!ended && !result.hasNext()) {
          ended = true;
          finish();
        }
        return !ended;
      }

      @Override
      public T next() {
        stillWorking();
        return result.next();
      }
    };
  }

  /** Has every rank throw {@link SourceDeclined}, in whichever of these methods it is. */
  public void decline(SourceDeclined reason) {
    share(DECLINED, reason);
  }

  private int share(int state, @Nullable SourceDeclined reason) {
    int all =
        comm.size() == 1
            ? state
            : exchange.exchange(new byte[] {(byte) state}).stream()
                .mapToInt(ByteBuffer::get)
                .max()
                .orElseThrow();
    lastNanos = System.nanoTime();
    if (all == DECLINED) {
      throw reason == null ? new SourceDeclined("") : reason;
    }
    return all;
  }
}
