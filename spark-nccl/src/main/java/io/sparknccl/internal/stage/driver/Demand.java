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
import java.util.Properties;
import java.util.UUID;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;
import org.apache.spark.ExecutorAllocationManager;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;

/**
 * Keeps dynamic allocation wanting executors until it is closed. Spark overrides a direct request,
 * and sizes the cluster by its count of tasks alone, so this runs jobs of tasks that sleep.
 */
final class Demand extends SparkListener implements AutoCloseable {
  private static final String MARK = "spark.nccl.demand";

  private final SparkContext context;
  private final List<Future<?>> jobs = new ArrayList<>();

  /** The latest job's mark, and whether Spark's count includes that job yet. */
  private String latest = "";

  private boolean counted;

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
    int missing = jobs.isEmpty() ? tasks : isCounted() ? tasks - sparksCount() : 0;
    if (missing > 0) {
      jobs.add(sleep(missing));
    }
  }

  @Override
  public synchronized void onStageSubmitted(SparkListenerStageSubmitted event) {
    Properties properties = event.properties();
    counted |= properties != null && latest.equals(properties.getProperty(MARK));
  }

  @Override
  public void close() {
    if (!context.isStopped()) {
      jobs.forEach(job -> job.cancel(true));
      context.removeSparkListener(this);
    }
  }

  private synchronized boolean isCounted() {
    return counted;
  }

  private synchronized String nextMark() {
    counted = false;
    latest = UUID.randomUUID().toString();
    return latest;
  }

  private int sparksCount() {
    ExecutorAllocationManager manager = context.executorAllocationManager().get();
    int profile = ResourceProfile.DEFAULT_RESOURCE_PROFILE_ID();
    synchronized (manager) {
      return manager.listener().pendingTasksPerResourceProfile(profile)
          + manager.listener().totalRunningTasksPerResourceProfile(profile);
    }
  }

  private Future<?> sleep(int tasks) {
    SourceRdd<byte[]> sleepers =
        new SourceRdd<>(
            context,
            byte[].class,
            Collections.nCopies(tasks, Optional.empty()),
            new Sleeper(),
            null);
    return Jobs.withProperties(
        context,
        Map.of(Jobs.DESCRIPTION, Jobs.describe(context, "asks for executors"), MARK, nextMark()),
        () -> Submissions.collectAsync(sleepers));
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
