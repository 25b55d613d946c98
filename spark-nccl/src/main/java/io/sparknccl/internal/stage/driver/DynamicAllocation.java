package io.sparknccl.internal.stage.driver;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.rendezvous.Messages;
import java.time.Duration;
import java.util.NoSuchElementException;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.jspecify.annotations.Nullable;
import scala.Option;

/** Tells what Spark's dynamic allocation needs to start executors, and which ones it released. */
final class DynamicAllocation {
  private static final String MAX_EXECUTORS = "spark.dynamicAllocation.maxExecutors";

  /** How long Spark's listeners get to record why an executor has gone. */
  private static final Duration PATIENCE = Duration.ofSeconds(2);

  private final SparkContext context;
  private final SparkConf conf;

  private DynamicAllocation(SparkContext context, SparkConf conf) {
    this.context = context;
    this.conf = conf;
  }

  static boolean isOn(SparkContext context) {
    return context.executorAllocationManager().isDefined();
  }

  static @Nullable DynamicAllocation of(SparkContext context) {
    return isOn(context) ? new DynamicAllocation(context, context.getConf()) : null;
  }

  int initialExecutors() {
    return Stream.of(
            "dynamicAllocation.minExecutors",
            "dynamicAllocation.initialExecutors",
            "executor.instances")
        .mapToInt(key -> conf.getInt("spark." + key, 0))
        .max()
        .orElse(0);
  }

  /**
   * Returns how many executors the ranks need, or refuses them if Spark may never start that many.
   *
   * @param running how many there are now
   */
  int executorsFor(int ranks, boolean gpu, int running) {
    int needed = (ranks - 1) / (gpu ? 1 : slotsPerExecutor()) + 1;
    int most = conf.getInt(MAX_EXECUTORS, Integer.MAX_VALUE);
    // A standalone worker gives all its cores to an executor that names no number.
    boolean known = gpu || conf.contains("spark.executor.cores") || running >= most;
    if (needed > most && known) {
      throw new CollectiveException(
          "Cannot start %s: %s is %d. Raise it, or use fewer ranks."
              .formatted(Messages.count(ranks, "rank"), MAX_EXECUTORS, most));
    }
    return needed;
  }

  /** As Spark counts them when it sizes the cluster. It is 1 where cores are not set. */
  private int slotsPerExecutor() {
    return context.resourceProfileManager().defaultResourceProfile().maxTasksPerExecutor(conf);
  }

  /** Returns the fewest tasks for which Spark starts that many executors. */
  int tasksFor(int executors) {
    double ratio = conf.getDouble("spark.dynamicAllocation.executorAllocationRatio", 1);
    return (int) Math.ceil(((executors - 1L) * slotsPerExecutor() + 1) / ratio);
  }

  /** Whether an executor that has gone was idle, and so held no shuffle that is in use. */
  boolean released(String executor) {
    long start = System.nanoTime();
    while (System.nanoTime() - start < PATIENCE.toNanos()) {
      Option<String> reason = removalOf(executor);
      if (reason.isDefined()) {
        return reason.get().contains("killed by driver") || reason.get().contains("scale down");
      }
      LockSupport.parkNanos(10_000_000);
    }
    return false;
  }

  private Option<String> removalOf(String executor) {
    try {
      return context.statusStore().executorSummary(executor).removeReason();
    } catch (NoSuchElementException e) {
      return Option.empty();
    }
  }
}
