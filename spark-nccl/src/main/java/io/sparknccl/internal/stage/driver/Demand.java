package io.sparknccl.internal.stage.driver;

import io.sparknccl.internal.shims.Submissions;
import io.sparknccl.internal.stage.storage.Jobs;
import io.sparknccl.internal.stage.storage.SourceRdd;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import org.apache.spark.ExecutorAllocationManager;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.jspecify.annotations.Nullable;

/**
 * Keeps dynamic allocation wanting executors until it is closed. Spark overrides a direct request,
 * and sizes the cluster by its count of tasks alone, so this runs jobs of tasks that sleep.
 */
final class Demand extends SparkListener implements AutoCloseable {
  private static final String MARK = "spark.nccl.demand";

  private final SparkContext context;
  private final List<Future<?>> jobs = new ArrayList<>();

  /** The latest job's mark, until Spark's count includes that job. */
  private final AtomicReference<@Nullable String> uncounted = new AtomicReference<>();

  private Demand(SparkContext context) {
    this.context = context;
  }

  static Demand start(SparkContext context) {
    Demand demand = new Demand(context);
    // Spark's listener is on this queue already, so it has each event first.
    context.listenerBus().addToManagementQueue(demand);
    return demand;
  }

  /**
   * Brings Spark's count up to that many tasks; call it throughout a wait. Any job that was ever
   * cancelled may have left the count too low, which other jobs' tasks can hide for a while.
   */
  void keep(int tasks) {
    jobs.removeIf(Future::isDone);
    if (jobs.isEmpty()) {
      addSleepers(tasks);
    } else if (uncounted.get() == null) {
      int missing = tasks - sparksCount();
      if (missing > 0) {
        addSleepers(missing);
      }
    }
  }

  @Override
  public void onStageSubmitted(SparkListenerStageSubmitted event) {
    if (event.properties() != null) {
      String heard = event.properties().getProperty(MARK, "");
      uncounted.updateAndGet(mark -> heard.equals(mark) ? null : mark);
    }
  }

  @Override
  public void close() {
    if (!context.isStopped()) {
      jobs.forEach(job -> job.cancel(true));
      context.removeSparkListener(this);
    }
  }

  private int sparksCount() {
    ExecutorAllocationManager manager = context.executorAllocationManager().get();
    int profile = ResourceProfile.DEFAULT_RESOURCE_PROFILE_ID();
    synchronized (manager) {
      return manager.listener().pendingTasksPerResourceProfile(profile)
          + manager.listener().totalRunningTasksPerResourceProfile(profile);
    }
  }

  private void addSleepers(int tasks) {
    String mark = UUID.randomUUID().toString();
    uncounted.set(mark);
    SourceRdd<byte[]> sleepers =
        new SourceRdd<>(
            context,
            byte[].class,
            Collections.nCopies(tasks, Optional.empty()),
            new Sleeper(),
            null);
    jobs.add(
        Jobs.withProperties(
            context,
            Map.of(Jobs.DESCRIPTION, Jobs.describe(context, "asks for executors"), MARK, mark),
            () -> Submissions.collectAsync(sleepers)));
  }

  private record Sleeper() implements SourceRdd.Reader<byte[]> {
    @Override
    public Iterator<byte[]> read(int partition) {
      TaskContext task = TaskContext.get();
      while (true) {
        task.killTaskIfInterrupted();
        LockSupport.parkNanos(5_000_000);
      }
    }
  }
}
