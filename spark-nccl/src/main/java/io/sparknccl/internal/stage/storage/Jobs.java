package io.sparknccl.internal.stage.storage;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.shims.ScalaBridge;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.rdd.RDD;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.storage.StorageLevel;
import org.jspecify.annotations.Nullable;

/** Starts the jobs that store an RDD on the executors. */
public final class Jobs {
  public static final String DESCRIPTION = "spark.job.description";

  private static final Pattern CANCELLED = Pattern.compile("(\\[\\w+\\] )?Job \\d+ cancelled");

  private Jobs() {}

  /**
   * Persists an RDD, free to spill, and starts the job that computes it and returns what each task
   * reports of its partition.
   *
   * @param properties local properties for this job alone
   */
  public static <T> JavaFutureAction<List<byte[]>> store(
      RDD<T> rdd,
      ScalaBridge.PartitionFunction<T, byte[]> report,
      @Nullable ResourceProfile profile,
      Map<String, String> properties) {
    rdd.persist(StorageLevel.MEMORY_AND_DISK());
    RDD<byte[]> reports = ScalaBridge.mapPartitions(rdd, byte[].class, report);
    if (profile != null) {
      reports.withResources(profile);
    }
    SparkContext context = rdd.sparkContext();
    Map<String, @Nullable String> before = new HashMap<>();
    properties.keySet().forEach(key -> before.put(key, context.getLocalProperty(key)));
    try {
      properties.forEach(context::setLocalProperty);
      return reports.toJavaRDD().collectAsync();
    } finally {
      before.forEach(context::setLocalProperty);
    }
  }

  /** Returns a job's description, after the user's own if there is one. */
  public static String describe(SparkContext context, String what) {
    String own = context.getLocalProperty(DESCRIPTION);
    return (own == null ? "" : own + ": ") + "spark-nccl " + what;
  }

  /** Whether a job ended because someone cancelled it. Spark says so only in words. */
  public static boolean isCancellation(Throwable jobError) {
    return CANCELLED.matcher(String.valueOf(jobError.getMessage())).lookingAt();
  }

  public static void free(RDD<?> rdd) {
    if (!rdd.sparkContext().isStopped()) {
      rdd.unpersist(false);
    }
  }

  /** Keeps the interruption, and returns the exception that reports it. */
  public static CollectiveException interrupted(InterruptedException cause) {
    Thread.currentThread().interrupt();
    return new CollectiveException("Cannot finish: the calling thread was interrupted.", cause);
  }
}
