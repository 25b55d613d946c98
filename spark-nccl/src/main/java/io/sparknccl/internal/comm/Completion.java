package io.sparknccl.internal.comm;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** The end of a job on another thread, awaited under a {@link AbortCheck}. */
final class Completion {
  private static final long POLL_MILLIS = 20;

  private final CountDownLatch done = new CountDownLatch(1);
  private volatile @Nullable Throwable error;

  /** Runs the job and records how it ended. */
  void run(Runnable job) {
    try {
      job.run();
    } catch (RuntimeException | Error e) {
      error = e;
    } finally {
      done.countDown();
    }
  }

  boolean isDone() {
    return done.getCount() == 0;
  }

  /** Waits for the job, and throws what it or the abort check throws. */
  void await(AbortCheck abortCheck) {
    await(abortCheck, Long.MAX_VALUE);
  }

  /** As {@link #await(AbortCheck)}, but returns false once the time is up. */
  boolean await(AbortCheck abortCheck, long nanos) {
    long start = System.nanoTime();
    Spin.until(this::isDone);
    boolean interrupted = false;
    try {
      while (!isDone()) {
        long left = nanos - (System.nanoTime() - start);
        if (left <= 0) {
          return false;
        }
        try {
          long slice = Math.min(left, TimeUnit.MILLISECONDS.toNanos(POLL_MILLIS));
          if (!done.await(slice, TimeUnit.NANOSECONDS)) {
            abortCheck.check();
          }
        } catch (InterruptedException e) {
          // The abort check decides what an interruption means.
          Thread.currentThread().interrupt();
          abortCheck.check();
          interrupted |= Thread.interrupted();
        }
      }
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
    if (error instanceof RuntimeException e) {
      throw e;
    }
    if (error instanceof Error e) {
      throw e;
    }
    return true;
  }
}
