package io.sparknccl.internal.shims;

import java.util.List;
import java.util.Map;
import org.apache.commons.collections4.map.LRUMap;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerSpeculativeTaskSubmitted;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerTaskStart;
import org.apache.spark.scheduler.StageInfo;

/**
 * Corrects the count of pending tasks by which dynamic allocation sizes the cluster. A task that
 * starts as its job is cancelled can be reported after the end of its stage. Spark then counts one
 * task too few for good, and may never start the last executor that a job needs. Hearing of that
 * stage's end again makes it forget the task.
 */
public final class LateTaskStarts extends SparkListener {
  private final SparkListener sparks;

  /** By stage and attempt. A late report follows closely, so the latest are enough. */
  private final Map<List<Integer>, SparkListenerStageCompleted> ended = new LRUMap<>(64);

  private LateTaskStarts(SparkListener sparks) {
    this.sparks = sparks;
  }

  /** Call it once for each context. It does nothing without dynamic allocation. */
  public static void watch(SparkContext context) {
    if (context.executorAllocationManager().isDefined()) {
      // Spark's listener is on this queue already, so it has each event first.
      context
          .listenerBus()
          .addToManagementQueue(
              new LateTaskStarts(context.executorAllocationManager().get().listener()));
    }
  }

  @Override
  public void onStageCompleted(SparkListenerStageCompleted event) {
    StageInfo stage = event.stageInfo();
    ended.put(List.of(stage.stageId(), stage.attemptNumber()), event);
  }

  @Override
  public void onTaskStart(SparkListenerTaskStart event) {
    endAgain(event.stageId(), event.stageAttemptId());
  }

  /** Spark would count this one as pending for good, and keep an executor for it. */
  @Override
  public void onSpeculativeTaskSubmitted(SparkListenerSpeculativeTaskSubmitted event) {
    endAgain(event.stageId(), event.stageAttemptId());
  }

  private void endAgain(int stage, int attempt) {
    SparkListenerStageCompleted end = ended.get(List.of(stage, attempt));
    if (end != null) {
      sparks.onStageCompleted(end);
    }
  }
}
