package io.sparknccl.internal.stage.executor;

import static java.util.Objects.requireNonNull;

import io.sparknccl.CollectiveException;
import io.sparknccl.Communicator;
import io.sparknccl.Phase;
import io.sparknccl.internal.comm.RankSession;
import io.sparknccl.internal.comm.Resources;
import io.sparknccl.internal.comm.Versions;
import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.FailureException;
import io.sparknccl.internal.rendezvous.Member;
import io.sparknccl.internal.rows.Heap;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.stage.storage.ExecutorLocation;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Iterator;
import java.util.NoSuchElementException;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.apache.spark.BarrierTaskContext;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;

/**
 * One task of the ranks' stage: it joins, runs the rank's body, and waits for the commit.
 *
 * @param cores that the rank may use even if its task has fewer, or 0
 */
public record RankTask(
    GroupSpec spec, long round, int cores, RankWork work, MetricsCollector collector)
    implements ScalaBridge.PartitionFunction<Object, byte[]> {
  private static final Duration KILL_PATIENCE = Duration.ofSeconds(3);

  @Override
  public Iterator<byte[]> apply(Iterator<Object> nothing) throws Exception {
    long start = System.nanoTime();
    // In Spark 3.5, BarrierTaskContext.get starts a timer thread that keeps the JVM from ending.
    TaskContext task = TaskContext.get();
    TaskCopies.turnAway();
    if (task instanceof BarrierTaskContext barrier
        && barrier.getTaskInfos().length != spec.ranks()) {
      throw new CollectiveException("Cannot start: Spark launched only some of the ranks.");
    }
    int rank = task.partitionId();
    Residents.enter(spec.group(), round, task);
    ExecutorLocation place = ExecutorLocation.here();
    Member member = new Member(rank, place.executor(), place.host());
    RankSession.RankAttempt attempt =
        RankSessions.OF_PROCESS
            .occupy(
                spec.group(), rank, new InetSocketAddress(spec.host(), spec.port()), spec.secret())
            .arrive(
                round,
                member,
                spec.settings().timeout(),
                spec.settings().strict(),
                task::isInterrupted);
    // A listener also hears of what fails while Spark is pulling the result.
    task.addTaskFailureListener(
        (context, error) -> {
          attempt.fail(error).ifPresent(first -> yieldToCulprit(first, rank, task));
        });
    Resources resources = new Resources();
    task.addTaskCompletionListener(
        (TaskCompletionListener)
            context -> {
              try {
                resources.close();
              } finally {
                spec.backend().leave(context.isFailed());
              }
            });
    Communicator communicator = join(attempt, task, place);
    attempt.meter().add(Phase.JOIN, start, 0);
    RankInput input =
        new RankInput(
            spec,
            communicator,
            threads(task),
            Residents.of(spec.group(), round),
            attempt.meter(),
            attempt::note,
            attempt::warn,
            attempt::report,
            attempt::exchange,
            resources);
    return new Result(
        input,
        declined -> {
          resources.close();
          long busy = System.nanoTime() - start;
          attempt.finish();
          collector.report(rank, busy, attempt.meter(), declined);
        });
  }

  private Communicator join(
      RankSession.RankAttempt attempt, TaskContext task, ExecutorLocation place)
      throws IOException {
    if (Versions.differ(spec.version(), Versions.LIBRARY)) {
      throw new FailureException(
          Failure.Kind.REFUSED,
          "Cannot start: the driver has spark-nccl %s, but executor %s has %s. Remove the other copy from its class path."
              .formatted(spec.version(), place.executor(), Versions.LIBRARY));
    }
    return spec.backend().join(attempt, spec, task);
  }

  private int threads(TaskContext task) {
    int asked = spec.settings().threads();
    return asked > 0 ? asked : Math.max(task.cpus(), cores);
  }

  /**
   * A rank's blocks. They end, and so can be stored, only once all ranks have finished and agree.
   */
  private final class Result implements Iterator<byte[]> {
    private final RankInput input;
    private final Consumer<@Nullable SourceDeclined> finish;
    private @Nullable Iterator<byte[]> blocks;
    private byte @Nullable [] ahead;
    private boolean finished;

    /**
     * @param finish takes the reason why the source was declined, or null
     */
    Result(RankInput input, Consumer<@Nullable SourceDeclined> finish) {
      this.input = input;
      this.finish = finish;
    }

    @Override
    public boolean hasNext() {
      if (ahead == null && !finished) {
        SourceDeclined declined = advance();
        finished = ahead == null;
        if (finished) {
          finish.accept(declined);
        }
      }
      return !finished;
    }

    @Override
    public byte[] next() {
      if (!hasNext()) {
        throw new NoSuchElementException();
      }
      byte[] block = requireNonNull(ahead);
      ahead = null;
      return block;
    }

    private @Nullable SourceDeclined advance() {
      try {
        blocks = blocks == null ? work.run(input) : blocks;
        ahead = blocks.hasNext() ? blocks.next() : null;
        return null;
      } catch (SourceDeclined e) {
        return e;
      } catch (Exception | OutOfMemoryError e) {
        throw ScalaBridge.rethrow(Heap.explain(spec.backend().explain(e)));
      }
    }
  }

  /**
   * Spark keeps the exception of the first task that fails and kills the rest. So a rank that
   * failed because another threw waits to be killed, and the driver gets the one that matters.
   */
  private static void yieldToCulprit(Failure first, int rank, TaskContext task) {
    long start = System.nanoTime();
    while (first.kind() == Failure.Kind.RANK
        && first.rank() != rank
        && !task.isInterrupted()
        && System.nanoTime() - start < KILL_PATIENCE.toNanos()) {
      LockSupport.parkNanos(5_000_000);
    }
  }
}
