package io.sparknccl.internal.rows;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.FailureException;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.shims.TaskMemory;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskCompletionListener;

/** This process's heap. Spark ends an executor that runs out of it, so calls check first. */
public final class Heap {
  /** {@link #reserve} ignores less than this. */
  public static final long LEAST_RESERVATION = usable() / 16;

  private static final long MIB = 1 << 20;

  /** The JVM throws the same error for threads and classes, and cuDF for a GPU. */
  private static final Pattern OF_THE_HEAP = Pattern.compile("Java heap space|GC overhead");

  /** The bytes of each task's arrays, by its attempt id, with the oldest first. */
  private static final Map<Long, Long> BORROWED = new LinkedHashMap<>();

  /** What all running tasks have reserved or borrowed. */
  private static final AtomicLong HELD = new AtomicLong();

  /** The stored blocks that running tasks keep from eviction. */
  private static final AtomicLong PINNED = new AtomicLong();

  private Heap() {}

  /** The most that a call may fill. The rest is for Spark and the collector. */
  public static long usable() {
    return Runtime.getRuntime().maxMemory() / 4 * 3;
  }

  public static boolean isDrivers() {
    return SparkEnv.get().executorId().equals("driver");
  }

  /** The setting that sizes it. */
  public static String setting() {
    return isDrivers() ? "spark.driver.memory" : "spark.executor.memory";
  }

  /** Completes "needs": the bytes, and what there is. */
  public static String shortfall(long bytes) {
    return "%s of heap, and %s has %s for it"
        .formatted(
            Messages.size(bytes),
            isDrivers() ? "the driver" : "executor " + SparkEnv.get().executorId(),
            Messages.size(usable()));
  }

  /**
   * Refuses a task's work unless the bytes fit.
   *
   * @param action completes "Cannot"
   * @param alternative a remedy beside a larger heap
   */
  public static void require(long bytes, Supplier<String> action, String alternative) {
    if (bytes > usable()) {
      throw new FailureException(
          Failure.Kind.REFUSED,
          "Cannot %s: that needs %s. Raise %s, or %s."
              .formatted(action.get(), shortfall(bytes), setting(), alternative));
    }
  }

  /** Has Spark evict stored blocks, to keep room until this task ends. */
  public static void reserve(long bytes) {
    if (bytes >= LEAST_RESERVATION) {
      hold(TaskContext.get(), bytes);
    }
  }

  /**
   * As {@link #require} and then {@link #reserve}, where ranks learn their needs one by one. It
   * also counts what this process's tasks hold already.
   */
  public static void claim(long bytes, Supplier<String> action, String alternative) {
    if (bytes >= LEAST_RESERVATION) {
      TaskContext task = TaskContext.get();
      long all = count(HELD, task, bytes);
      require(all + PINNED.get(), action, alternative);
      TaskMemory.hold(task, bytes, usable() - all);
    }
  }

  /** Tells {@link #claim} of stored blocks that stay on the heap until this task ends. */
  public static void countPinned(long bytes) {
    count(PINNED, TaskContext.get(), bytes);
  }

  /**
   * Waits until other tasks leave room for the bytes, which are this task's until it ends. The
   * oldest borrower never waits, so that two never wait for each other.
   */
  public static void borrow(long bytes) {
    if (bytes < MIB) {
      return;
    }
    TaskContext task = TaskContext.get();
    while (!lend(task.taskAttemptId(), bytes)) {
      task.killTaskIfInterrupted();
      LockSupport.parkNanos(5_000_000);
    }
    task.addTaskCompletionListener(
        (TaskCompletionListener)
            ended -> {
              synchronized (BORROWED) {
                BORROWED.remove(ended.taskAttemptId());
              }
            });
    hold(task, bytes);
  }

  private static void hold(TaskContext task, long bytes) {
    TaskMemory.hold(task, bytes, usable() - count(HELD, task, bytes));
  }

  /** Adds the bytes to a total until the task ends, and returns the new total. */
  private static long count(AtomicLong total, TaskContext task, long bytes) {
    long all = total.addAndGet(bytes);
    task.addTaskCompletionListener((TaskCompletionListener) ended -> total.addAndGet(-bytes));
    return all;
  }

  private static boolean lend(long task, long bytes) {
    synchronized (BORROWED) {
      long lent = BORROWED.values().stream().mapToLong(Long::longValue).sum();
      boolean oldest = BORROWED.keySet().stream().findFirst().orElse(task) == task;
      // Spark's stored blocks, and the sparse totals of the tasks that wait, need the rest.
      if (!oldest && lent + bytes > usable() / 4) {
        return false;
      }
      BORROWED.merge(task, bytes, Long::sum);
      return true;
    }
  }

  /** Returns what a task should throw in place of an error, which no check has foreseen. */
  public static Throwable explain(Throwable error) {
    // Even as a cause, the error would end the executor.
    OutOfMemoryError full = ExceptionUtils.throwableOfType(error, OutOfMemoryError.class);
    if (full == null || !OF_THE_HEAP.matcher(String.valueOf(full.getMessage())).lookingAt()) {
      return error;
    }
    CollectiveException report =
        new CollectiveException(
            "Cannot allocate on a heap of %s (%s). Raise %s."
                .formatted(
                    Messages.size(Runtime.getRuntime().maxMemory()), full.getMessage(), setting()));
    report.setStackTrace(full.getStackTrace());
    return report;
  }

  /** Returns the function, with {@link #explain} applied to what it and its result throw. */
  public static <A, B> ScalaBridge.PartitionFunction<A, B> guard(
      ScalaBridge.PartitionFunction<A, B> function) {
    return new Guarded<>(function);
  }

  private record Guarded<A, B>(ScalaBridge.PartitionFunction<A, B> function)
      implements ScalaBridge.PartitionFunction<A, B> {
    @Override
    public Iterator<B> apply(Iterator<A> input) {
      Iterator<B> output = guarded(() -> function.apply(input));
      return new Iterator<>() {
        @Override
        public boolean hasNext() {
          return guarded(output::hasNext);
        }

        @Override
        public B next() {
          return guarded(output::next);
        }
      };
    }
  }

  private static <T> T guarded(Callable<T> step) {
    try {
      return step.call();
    } catch (Exception | OutOfMemoryError e) {
      throw ScalaBridge.rethrow(explain(e));
    }
  }
}
