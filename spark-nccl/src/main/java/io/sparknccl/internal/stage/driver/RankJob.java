package io.sparknccl.internal.stage.driver;

import static java.util.Objects.requireNonNull;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.Failure.Kind;
import io.sparknccl.internal.rendezvous.Member;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rendezvous.RendezvousServer;
import io.sparknccl.internal.rendezvous.Round;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.stage.storage.Jobs;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.commons.lang3.StringUtils;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.resource.ResourceProfile;
import org.jspecify.annotations.Nullable;

/**
 * Runs the ranks' stage beside its round, and turns whichever fails into one explanation. Spark
 * ends a barrier stage when one task fails. For an ordinary stage this class does.
 */
final class RankJob {
  private static final long POLL_MILLIS = 20;

  /** How long failed ranks get to release their memory, and then their tasks to end. */
  private static final Duration GRACE = Duration.ofSeconds(3);

  private final RendezvousServer server;
  private final Round round;
  private final boolean barrier;
  private final String attempt = UUID.randomUUID().toString();
  private final TaskFailures failures = new TaskFailures(attempt);
  private @Nullable Throwable jobError;

  RankJob(RendezvousServer server, Round round, boolean barrier) {
    this.barrier = barrier;
    this.server = server;
    this.round = round;
  }

  /** Stores the ranks' results, and returns what their tasks report of them. */
  List<byte[]> run(
      RDD<byte[]> ranks,
      ScalaBridge.PartitionFunction<byte[], byte[]> report,
      @Nullable ResourceProfile profile,
      Map<String, String> properties)
      throws AttemptFailure {
    Map<String, String> marked = new HashMap<>(properties);
    marked.put(TaskFailures.PROPERTY, attempt);
    SparkContext context = ranks.sparkContext();
    if (barrier) {
      context.addSparkListener(failures);
    } else {
      // The shared queue drops events behind a slow listener, and the job would then never end.
      context.listenerBus().addToQueue(failures, "spark-nccl");
    }
    Future<List<byte[]>> job = null;
    boolean succeeded = false;
    try {
      job = Jobs.store(ranks, report, profile, marked);
      while (jobError == null && round.failure().isEmpty()) {
        Optional<List<byte[]>> results = poll(job, POLL_MILLIS);
        if (results.isPresent()) {
          succeeded = true;
          return results.get();
        }
      }
      throw explain(job);
    } catch (InterruptedException e) {
      requireNonNull(job).cancel(true);
      stopRanks();
      throw Jobs.interrupted(e);
    } finally {
      context.removeSparkListener(failures);
      if (!succeeded) {
        round.fail(
            new Failure(Kind.CANCELLED, Failure.NO_RANK, "Cannot finish: the job has ended."));
        Jobs.free(ranks);
      }
    }
  }

  private Optional<List<byte[]>> poll(Future<List<byte[]>> job, long millis)
      throws InterruptedException {
    for (long waited = 0; jobError == null && waited < millis; waited += POLL_MILLIS) {
      // Read first, so that a cancellation, which also kills the tasks, is seen as one.
      Optional<Throwable> ended = barrier ? Optional.empty() : failures.firstEnd();
      try {
        return Optional.of(job.get(POLL_MILLIS, TimeUnit.MILLISECONDS));
      } catch (ExecutionException e) {
        jobError = e.getCause();
      } catch (TimeoutException stillRunning) {
        jobError = ended.orElse(null);
      }
    }
    return Optional.empty();
  }

  /** Returns the ranks that did not stop. */
  private List<Member> stopRanks() {
    round.fail(new Failure(Kind.CANCELLED, Failure.NO_RANK, "Cannot finish: the job has ended."));
    return server.dismissAll(GRACE);
  }

  private AttemptFailure explain(Future<List<byte[]>> job) throws InterruptedException {
    List<Member> running = stopRanks();
    Optional<Failure> verdict = round.failure();
    Kind kind = verdict.map(Failure::kind).orElse(Kind.CANCELLED);
    if (jobError == null) {
      // In these cases Spark is about to know more: the exception itself, or why tasks were killed.
      boolean soon = running.isEmpty() && (kind == Kind.RANK || kind == Kind.CANCELLED);
      poll(job, soon ? GRACE.toMillis() : POLL_MILLIS);
    }
    job.cancel(true);
    if (jobError != null) {
      failures.awaitEvents();
    }
    boolean cancelled = jobError != null && Jobs.isCancellation(jobError);
    CollectiveException report =
        jobError != null && (kind == Kind.CANCELLED || cancelled)
            ? fromSpark(jobError, running)
            : report(
                verdict.map(Failure::message).orElse(""),
                verdict.flatMap(failure -> failures.exceptionOf(failure.rank())).orElse(null),
                kind,
                running);
    boolean retriable =
        kind == Kind.LOST
            || kind == Kind.CONNECTION
            || (kind == Kind.CANCELLED && failures.lost().isPresent());
    return new AttemptFailure(
        report, retriable && !cancelled, round.vanished().stream().map(Member::executor).toList());
  }

  /**
   * Explains a failure that no rank reported: it came before the rank arrived or after it finished.
   */
  private CollectiveException fromSpark(Throwable error, List<Member> running) {
    Optional<Member> thrower = failures.firstToThrow();
    if (!Jobs.isCancellation(error) && failures.lost().isPresent()) {
      return report(
          "Cannot finish: " + failures.lost().get() + " was lost.", error, Kind.LOST, running);
    }
    if (!Jobs.isCancellation(error) && thrower.isPresent()) {
      Throwable cause = failures.exceptionOf(thrower.get().rank()).orElse(error);
      return report(
          "Cannot finish the call: " + thrower.get() + " failed: " + cause,
          cause,
          Kind.RANK,
          running);
    }
    String message = StringUtils.appendIfMissing("Cannot finish: " + error.getMessage(), ".");
    return report(message, error, Kind.CANCELLED, running);
  }

  private CollectiveException report(
      String message, @Nullable Throwable cause, Kind kind, List<Member> running) {
    StringBuilder text = new StringBuilder(message);
    List<Member> arrived = round.members();
    List<Member> absent =
        failures.launched().stream()
            .filter(task -> arrived.stream().noneMatch(rank -> rank.rank() == task.rank()))
            .toList();
    if (kind == Kind.TIMEOUT && !absent.isEmpty()) {
      text.append(" Spark launched ")
          .append(Messages.list(absent))
          .append(", but nothing came from there.");
    }
    if (!running.isEmpty()) {
      text.append(" Still running, and holding a slot: ")
          .append(Messages.list(running))
          .append('.');
    }
    if (kind != Kind.REFUSED) {
      round.lastCalls().ifPresent(calls -> text.append('\n').append(calls));
    }
    return new CollectiveException(text.toString(), cause);
  }
}
