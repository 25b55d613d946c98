package io.sparknccl.internal.ml;

import io.sparknccl.CallMetrics;
import java.util.Map;
import java.util.Optional;
import java.util.WeakHashMap;
import org.apache.commons.collections4.map.LRUMap;
import org.apache.spark.sql.SparkSession;

/** The metrics of each session's latest fits. A Connect server drops an estimator after its fit. */
public final class RecentFits {
  private static final int KEPT = 64;
  private static final Map<SparkSession, Map<String, CallMetrics>> ALL = new WeakHashMap<>();

  private RecentFits() {}

  /** Returns those of the estimator with that uid. */
  public static synchronized Optional<CallMetrics> of(SparkSession spark, String uid) {
    return Optional.ofNullable(ALL.getOrDefault(spark, Map.of()).get(uid));
  }

  static synchronized void add(SparkSession spark, String uid, CallMetrics metrics) {
    ALL.computeIfAbsent(spark, first -> new LRUMap<>(KEPT)).put(uid, metrics);
  }
}
