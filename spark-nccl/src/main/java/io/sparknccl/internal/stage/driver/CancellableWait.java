package io.sparknccl.internal.stage.driver;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.shims.Submissions;
import io.sparknccl.internal.stage.storage.Jobs;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import org.apache.spark.FutureAction;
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
  private @Nullable FutureAction<?> pending;

  /**
   * @param what is waited for, such as "executors"
   */
  CancellableWait(SparkContext context, String what) {
    this.context = context;
    this.what = what;
  }

  /** Takes the lock under which calls run. */
  static void lock(SparkContext context, Lock calls) {
    try (CancellableWait wait = new CancellableWait(context, "another call")) {
      while (!calls.tryLock(POLL_MILLIS, TimeUnit.MILLISECONDS)) {
        wait.check();
      }
    } catch (InterruptedException e) {
      throw Jobs.interrupted(e);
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

  @Override
  public void close() {
    if (pending != null && !pending.isCompleted() && !context.isStopped()) {
      pending.cancel();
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
    } else if (pending.isCompleted()) {
      Throwable cause = pending.value().get().failed().get();
      throw new CollectiveException("Cannot wait for " + what + ": " + cause.getMessage(), cause);
    }
  }
}
