package io.sparknccl.internal.stage.driver;

import static java.util.Objects.requireNonNull;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.shims.Submissions;
import io.sparknccl.internal.stage.storage.Jobs;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.Lock;
import org.apache.spark.SparkContext;
import org.jspecify.annotations.Nullable;

/**
 * A wait on the driver that cancelling the thread's job group, one of its tags or all jobs ends.
 * Spark cancels only jobs that it is running and tells nobody else, so a wait that lasts keeps a
 * job pending.
 */
final class CancellableWait implements AutoCloseable {
  private static final long POLL_MILLIS = 50;

  private final SparkContext context;
  private final String what;
  private @Nullable Future<?> pending;

  /**
   * @param what is waited for, such as "executors"
   */
  CancellableWait(SparkContext context, String what) {
    this.context = context;
    this.what = what;
  }

  /** Takes the lock under which calls run. */
  static void lock(SparkContext context, Lock calls) {
    boolean held = false;
    try (CancellableWait wait = new CancellableWait(context, "another call")) {
      while (!calls.tryLock(POLL_MILLIS, TimeUnit.MILLISECONDS)) {
        wait.check();
      }
      held = true;
    } catch (InterruptedException e) {
      throw Jobs.interrupted(e);
    } catch (RuntimeException e) {
      if (held) {
        calls.unlock();
      }
      throw e;
    }
  }

  /** Waits a moment, and throws if the wait should end. */
  void pause() {
    try {
      Thread.sleep(POLL_MILLIS);
    } catch (InterruptedException e) {
      throw Jobs.interrupted(e);
    }
    check();
  }

  /**
   * Ends the pending job, and throws if someone else has cancelled it first. That is common, since
   * one cancellation may also end the call that this one waits for.
   */
  @Override
  public void close() {
    Future<?> job = pending;
    pending = null;
    if (job == null) {
      return;
    }
    job.cancel(true);
    while (!context.isStopped()) {
      try {
        job.get(POLL_MILLIS, TimeUnit.MILLISECONDS);
      } catch (CancellationException own) {
        return;
      } catch (TimeoutException busy) {
        // The scheduler has yet to answer.
      } catch (InterruptedException e) {
        throw Jobs.interrupted(e);
      } catch (ExecutionException e) {
        Throwable cause = requireNonNull(e.getCause());
        throw new CollectiveException("Cannot wait for " + what + ": " + cause.getMessage(), cause);
      }
    }
  }

  private void check() {
    if (context.isStopped()) {
      throw new CollectiveException("Cannot wait for " + what + ": the SparkContext has stopped.");
    }
    if (pending == null) {
      pending =
          Jobs.withProperties(
              context,
              Map.of(Jobs.DESCRIPTION, Jobs.describe(context, "waits for " + what)),
              () -> Submissions.submitEndless(context));
    } else if (pending.isDone()) {
      close();
    }
  }
}
