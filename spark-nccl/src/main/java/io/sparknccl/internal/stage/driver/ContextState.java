package io.sparknccl.internal.stage.driver;

import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.locks.ReentrantLock;
import org.apache.spark.SparkContext;

/** What all groups on one SparkContext share. */
public record ContextState(ReentrantLock calls, TaskProfiles profiles) {
  private static final Map<SparkContext, ContextState> ALL = new WeakHashMap<>();

  public static synchronized ContextState of(SparkContext context) {
    // Calls queue: two barrier stages that each hold some of the slots would starve each other.
    return ALL.computeIfAbsent(
        context, c -> new ContextState(new ReentrantLock(true), new TaskProfiles(c)));
  }
}
