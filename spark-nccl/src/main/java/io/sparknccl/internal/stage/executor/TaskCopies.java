package io.sparknccl.internal.stage.executor;

import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskKilledException;

/** Keeps out the copies that Spark makes of an ordinary stage's tasks, to speculate or to retry. */
public final class TaskCopies {
  /** Spark retries a task as soon as its copy ends, until the driver cancels the job. */
  private static final Duration PAUSE = Duration.ofSeconds(1);

  private TaskCopies() {}

  /** Ends the calling task if it is a copy, in the one way that Spark counts as no failure. */
  public static void turnAway() {
    TaskContext task = TaskContext.get();
    if (task.attemptNumber() > 0) {
      long start = System.nanoTime();
      while (!task.isInterrupted() && System.nanoTime() - start < PAUSE.toNanos()) {
        LockSupport.parkNanos(5_000_000);
      }
      throw new TaskKilledException("only the first attempt of a task can be a rank");
    }
  }
}
