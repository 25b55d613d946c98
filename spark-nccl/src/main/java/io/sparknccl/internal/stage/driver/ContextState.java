package io.sparknccl.internal.stage.driver;

import io.sparknccl.internal.shims.LateTaskStarts;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.locks.ReentrantLock;
import org.apache.spark.SparkContext;

/** What all groups on one SparkContext share. */
public record ContextState(ReentrantLock calls, TaskProfiles profiles) {
  private static final Map<SparkContext, ContextState> ALL = new WeakHashMap<>();

  public static synchronized ContextState of(SparkContext context) {
    return ALL.computeIfAbsent(context, ContextState::start);
  }

  private static ContextState start(SparkContext context) {
    LateTaskStarts.watch(context);
    // Calls queue: two barrier stages that each hold some of the slots would starve each other.
    return new ContextState(new ReentrantLock(true), new TaskProfiles(context));
  }
}
