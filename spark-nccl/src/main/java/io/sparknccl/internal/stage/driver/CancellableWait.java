package io.sparknccl.internal.stage.driver;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.shims.Submissions;
import io.sparknccl.internal.stage.storage.Jobs;
import io.sparknccl.internal.stage.storage.SourceRdd;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import org.apache.spark.FutureAction;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.jspecify.annotations.Nullable;
import scala.util.Try;

/**
 * A wait on the driver that cancelling the thread's job group, one of its tags or all jobs ends.
 * Spark cancels only jobs that it is running and tells nobody else, so a wait that lasts keeps a
 * job pending. That job has a barrier stage with more tasks than there are slots, and so takes
 * none.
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
    if (pending != null) {
      withdraw(context, pending);
    }
  }

  private void check() {
    if (context.isStopped()) {
      throw new CollectiveException("Cannot wait for " + what + ": the SparkContext has stopped.");
    }
    if (pending != null && pending.isCompleted()) {
      Try<?> end = pending.value().get();
      pending = null;
      if (end.isFailure() && Jobs.isCancellation(end.failed().get())) {
        Throwable cause = end.failed().get();
        throw new CollectiveException("Cannot wait for " + what + ": " + cause.getMessage(), cause);
      }
    }
    // The job ends by itself only if the cluster grows.
    pending = pending == null ? submit() : pending;
  }

  private FutureAction<?> submit() {
    int slots =
        context.maxNumConcurrentTasks(context.resourceProfileManager().defaultResourceProfile());
    RDD<Object> one =
        new SourceRdd<>(
            context,
            Object.class,
            List.of(Optional.empty()),
            p -> Collections.emptyIterator(),
            null);
    // Spark compares the RDD's partitions with the slots, and not the tasks, which repeat one.
    RDD<Object> stage =
        slots == 0 ? one : ScalaBridge.mapInBarrier(one, Object.class, none -> none);
    return Jobs.withProperties(
        context,
        Map.of(Jobs.DESCRIPTION, Jobs.describe(context, "waits for " + what)),
        () -> Submissions.submitIdle(stage, Collections.nCopies(2 * slots + 1, 0)));
  }

  /** Spark ignores the cancellation of a barrier job that it has put off for lack of any slot. */
  private static void withdraw(SparkContext context, FutureAction<?> job) {
    if (!job.isCompleted() && !context.isStopped()) {
      job.cancel();
      CompletableFuture.delayedExecutor(1, TimeUnit.SECONDS).execute(() -> withdraw(context, job));
    }
  }
}
