package io.sparknccl.internal.stage.storage;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.shims.Submissions;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.storage.StorageLevel;
import org.jspecify.annotations.Nullable;

/** Starts the jobs that store an RDD on the executors. */
public final class Jobs {
  public static final String DESCRIPTION = "spark.job.description";

  private static final Pattern CANCELLED = Pattern.compile("(\\[\\w+\\] )?Job \\d+ cancelled");

  private static final String UNREADABLE = "Cannot read the input: ";

  private Jobs() {}

  /**
   * Persists an RDD, free to spill, and starts the job that computes it and returns what each task
   * reports of its partition.
   *
   * @param properties local properties for this job alone
   */
  public static <T> Future<List<byte[]>> store(
      RDD<T> rdd,
      ScalaBridge.PartitionFunction<T, byte[]> report,
      @Nullable ResourceProfile profile,
      Map<String, String> properties) {
    rdd.persist(StorageLevel.MEMORY_AND_DISK());
    RDD<byte[]> reports = ScalaBridge.mapPartitions(rdd, byte[].class, report);
    if (profile != null) {
      reports.withResources(profile);
    }
    return withProperties(rdd.sparkContext(), properties, () -> Submissions.collectAsync(reports));
  }

  /** Runs something under local properties, and then restores the thread's own. */
  public static <T> T withProperties(
      SparkContext context, Map<String, @Nullable String> properties, Supplier<T> work) {
    Map<String, @Nullable String> before = new HashMap<>();
    properties.keySet().forEach(key -> before.put(key, context.getLocalProperty(key)));
    try {
      properties.forEach(context::setLocalProperty);
      return work.get();
    } finally {
      before.forEach(context::setLocalProperty);
    }
  }

  /** Runs work, and if it throws cancels its jobs, which an interruption would leave running. */
  public static <T> T cancelOnFailure(SparkContext context, Supplier<T> work) {
    String tag = "spark-nccl-" + UUID.randomUUID();
    context.addJobTag(tag);
    try {
      return work.get();
    } catch (Exception e) {
      if (!context.isStopped()) {
        context.cancelJobsWithTag(tag);
      }
      throw e;
    } finally {
      context.removeJobTag(tag);
    }
  }

  /** Returns a job's description, after the user's own if there is one. */
  public static String describe(SparkContext context, String what) {
    String own = context.getLocalProperty(DESCRIPTION);
    return (own == null ? "" : own + ": ") + "spark-nccl " + what;
  }

  /** Whether a job ended because someone cancelled it. Spark says so only in words. */
  public static boolean isCancellation(Throwable jobError) {
    return ExceptionUtils.getThrowableList(jobError).stream()
        .anyMatch(error -> CANCELLED.matcher(String.valueOf(error.getMessage())).lookingAt());
  }

  /** Whether a call failed because the input's own query did, and was not stopped. */
  public static boolean isUnreadable(CollectiveException error) {
    return String.valueOf(error.getMessage()).startsWith(UNREADABLE)
        && !isCancellation(error)
        && ExceptionUtils.indexOfType(error, InterruptedException.class) < 0;
  }

  public static void free(RDD<?> rdd) {
    if (!rdd.sparkContext().isStopped()) {
      rdd.unpersist(false);
    }
  }

  /** Returns the exception that reports a failure of the input's own query. */
  public static CollectiveException unreadable(Throwable cause) {
    return cause instanceof InterruptedException interruption
        ? interrupted(interruption)
        : new CollectiveException(UNREADABLE + reasonOf(cause), cause);
  }

  /** Spark wraps the error of a subquery in one that gives no reason. */
  private static @Nullable String reasonOf(Throwable error) {
    Throwable cause = error.getCause();
    return cause != null && String.valueOf(error.getMessage()).endsWith("awaitResult: ")
        ? reasonOf(cause)
        : error.getMessage();
  }

  /** Keeps the interruption, and returns the exception that reports it. */
  public static CollectiveException interrupted(InterruptedException cause) {
    Thread.currentThread().interrupt();
    return new CollectiveException("Cannot finish: the calling thread was interrupted.", cause);
  }
}
