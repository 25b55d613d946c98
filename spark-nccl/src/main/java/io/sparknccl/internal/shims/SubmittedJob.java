package io.sparknccl.internal.shims;

import com.codahale.metrics.Timer;
import java.util.UUID;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.apache.spark.FutureAction;
import org.apache.spark.JavaFutureActionWrapper;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkException;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.scheduler.DAGScheduler;
import org.apache.spark.scheduler.JobFailed;
import org.apache.spark.scheduler.SparkListenerJobEnd;
import org.jspecify.annotations.Nullable;

/**
 * A Spark job, for one thread to watch, that {@code cancelAllJobs} always ends. Spark ends only the
 * jobs that started a running stage, and forgets the others: they never finish, and cancelling one
 * by its id stops the SparkContext.
 */
final class SubmittedJob<T> implements Future<T> {
  private static final long POLL_NANOS = 50_000_000;

  private final SparkContext context;
  private final DAGScheduler scheduler;
  private final String tag = "spark-nccl-job-" + UUID.randomUUID();
  private final FutureAction<T> action;
  private final JavaFutureAction<T> job;
  private final int id;
  private @Nullable SparkException cancellation;

  SubmittedJob(SparkContext context, Supplier<FutureAction<T>> submit) {
    this.context = context;
    this.scheduler = context.dagScheduler();
    context.addJobTag(tag);
    try {
      this.action = submit.get();
    } finally {
      context.removeJobTag(tag);
    }
    this.job = new JavaFutureActionWrapper<>(action, result -> result);
    this.id = job.jobIds().get(0);
  }

  @Override
  public boolean cancel(boolean mayInterrupt) {
    if (isDone() || context.isStopped()) {
      return false;
    }
    context.cancelJobsWithTag(tag);
    return true;
  }

  /** Whether {@link #cancel} has ended it. A job that someone else cancels fails instead. */
  @Override
  public boolean isCancelled() {
    return action
        .value()
        .exists(
            end ->
                end.isFailure() && String.valueOf(end.failed().get().getMessage()).contains(tag));
  }

  @Override
  public boolean isDone() {
    return job.isDone() || endIfForgotten();
  }

  @Override
  public T get() throws InterruptedException, ExecutionException {
    while (true) {
      try {
        return get(POLL_NANOS, TimeUnit.NANOSECONDS);
      } catch (TimeoutException stillRunning) {
        // Spark gives no notice when it forgets a job, so look again.
      }
    }
  }

  @Override
  public T get(long timeout, TimeUnit unit)
      throws InterruptedException, ExecutionException, TimeoutException {
    try {
      return job.get(timeout, unit);
    } catch (ExecutionException e) {
      if (isCancelled()) {
        throw new CancellationException();
      }
      throw e;
    } catch (TimeoutException e) {
      if (endIfForgotten()) {
        throw new ExecutionException(cancellation);
      }
      throw e;
    }
  }

  private boolean endIfForgotten() {
    if (cancellation == null && isForgotten()) {
      cancellation =
          new SparkException("Job " + id + " cancelled as part of cancellation of all jobs");
      context
          .listenerBus()
          .post(
              new SparkListenerJobEnd(id, System.currentTimeMillis(), new JobFailed(cancellation)));
    }
    return cancellation != null;
  }

  /** A job also looks so while the scheduler takes it in, so this waits for that event to end. */
  private boolean isForgotten() {
    if (!hasOnlyStages()) {
      return false;
    }
    Timer events = scheduler.metricsSource().messageProcessingTimer();
    long handled = events.getCount();
    // An idle scheduler needs an event to count. No job has this tag.
    context.cancelJobsWithTag(tag + "-unused");
    long start = System.nanoTime();
    while (events.getCount() == handled) {
      if (System.nanoTime() - start > POLL_NANOS) {
        return false;
      }
      LockSupport.parkNanos(200_000);
    }
    return hasOnlyStages();
  }

  /** A job that ends in the usual way loses its stages before it stops being active. */
  private boolean hasOnlyStages() {
    return !context.isStopped()
        && !scheduler.jobIdToActiveJob().contains(id)
        && scheduler.jobIdToStageIds().contains(id);
  }
}
