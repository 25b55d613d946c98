package io.sparknccl.internal.stage.driver;

import io.sparknccl.internal.rendezvous.Member;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.spark.ExceptionFailure;
import org.apache.spark.ExecutorLostFailure;
import org.apache.spark.SparkException;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.SparkListenerTaskStart;
import org.apache.spark.scheduler.TaskInfo;
import org.jspecify.annotations.Nullable;

/** Hears why the tasks of one stage of ranks failed. The job's own exception has only text. */
final class TaskFailures extends SparkListener {
  /** The local property that marks the stage. */
  static final String PROPERTY = "spark.nccl.attempt";

  private static final Duration PATIENCE = Duration.ofSeconds(2);

  private final String attempt;
  private final Map<Integer, Throwable> exceptions = new ConcurrentHashMap<>();
  private final Map<Integer, Member> launched = new ConcurrentSkipListMap<>();
  private final CountDownLatch completed = new CountDownLatch(1);
  private volatile int stage = -1;
  private volatile @Nullable Member lost;
  private volatile @Nullable Member firstToThrow;
  private volatile @Nullable Throwable firstEnd;

  TaskFailures(String attempt) {
    this.attempt = attempt;
  }

  @Override
  public void onStageSubmitted(SparkListenerStageSubmitted event) {
    if (event.properties() != null && attempt.equals(event.properties().getProperty(PROPERTY))) {
      stage = event.stageInfo().stageId();
    }
  }

  @Override
  public void onTaskStart(SparkListenerTaskStart event) {
    if (isRank(event.stageId(), event.taskInfo())) {
      launched.put(event.taskInfo().index(), member(event.taskInfo()));
    }
  }

  @Override
  public void onTaskEnd(SparkListenerTaskEnd event) {
    if (!isRank(event.stageId(), event.taskInfo())) {
      return;
    }
    if (event.reason() instanceof ExceptionFailure failure && failure.exception().isDefined()) {
      exceptions.put(event.taskInfo().index(), failure.exception().get());
      firstToThrow = firstToThrow == null ? member(event.taskInfo()) : firstToThrow;
    }
    if (event.reason() instanceof ExecutorLostFailure) {
      lost = member(event.taskInfo());
    }
    if (firstEnd == null && event.reason() instanceof TaskFailedReason reason) {
      firstEnd = new SparkException(reason.toErrorString());
    }
  }

  @Override
  public void onStageCompleted(SparkListenerStageCompleted event) {
    if (event.stageInfo().stageId() == stage) {
      completed.countDown();
    }
  }

  /** Waits briefly for the events of a stage that has ended, which arrive on another thread. */
  void awaitEvents() throws InterruptedException {
    completed.await(PATIENCE.toMillis(), TimeUnit.MILLISECONDS);
  }

  Optional<Throwable> exceptionOf(int rank) {
    return Optional.ofNullable(exceptions.get(rank));
  }

  /** Spark's words for the first task that did not succeed. */
  Optional<Throwable> firstEnd() {
    return Optional.ofNullable(firstEnd);
  }

  Optional<Member> lost() {
    return Optional.ofNullable(lost);
  }

  Optional<Member> firstToThrow() {
    return Optional.ofNullable(firstToThrow);
  }

  /** Where Spark started the tasks, in rank order. */
  List<Member> launched() {
    return List.copyOf(launched.values());
  }

  private boolean isRank(int stageId, TaskInfo task) {
    return stageId == stage && task.attemptNumber() == 0;
  }

  private static Member member(TaskInfo task) {
    return new Member(task.index(), task.executorId(), task.host());
  }
}
