package io.sparknccl.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.sparknccl.Batch;
import io.sparknccl.CollectiveException;
import io.sparknccl.internal.rendezvous.Daemons;
import io.sparknccl.spark.SparkCollectives;
import java.io.File;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.Serializable;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.assertj.core.api.AbstractThrowableAssert;
import org.assertj.core.api.ThrowableAssert;

/** Ways to upset real executors, and to see that they have recovered. */
public final class Faults {
  private static final StructType TEXT = new StructType().add("text", "string");

  /** Code for an executor. */
  public interface Action extends Serializable {
    void run() throws Exception;
  }

  /** Reads something on an executor. */
  public interface Reading extends Serializable {
    Object read() throws Exception;
  }

  /** Runs an action on a rank's executor before that rank arrives, while its task is unpacked. */
  public static final class Ambush implements Serializable {
    private static final long serialVersionUID = 1;

    private final int rank;
    private final Action action;

    public Ambush(int rank, Action action) {
      this.rank = rank;
      this.action = action;
    }

    /** A body that takes the ambush with it. */
    public Ranks.Body body() {
      return comm -> assertThat(comm.size()).isGreaterThan(rank);
    }

    private void readObject(ObjectInputStream in) throws IOException, ClassNotFoundException {
      in.defaultReadObject();
      if (TaskContext.get() != null && TaskContext.getPartitionId() == rank) {
        try {
          action.run();
        } catch (Exception e) {
          throw new IllegalStateException(e.getMessage(), e);
        }
      }
    }
  }

  private Faults() {}

  /** Returns a reading from each rank, as text. It needs every slot that the group's ranks need. */
  public static List<String> onRanks(SparkCollectives group, Reading reading) {
    Dataset<Row> result =
        group.mapRanks(
            SparkSession.active().emptyDataFrame(),
            TEXT,
            rank ->
                Batch.fromRows(TEXT, List.of(RowFactory.create(String.valueOf(reading.read())))));
    List<String> texts = result.collectAsList().stream().map(row -> row.getString(0)).toList();
    SparkCollectives.release(result);
    return texts;
  }

  public static List<Long> processes(SparkCollectives group) {
    return onRanks(group, () -> ProcessHandle.current().pid()).stream().map(Long::valueOf).toList();
  }

  /** Asserts that a call fails within the time that the library promises. */
  public static AbstractThrowableAssert<?, ? extends Throwable> failsWithin(
      int seconds, ThrowableAssert.ThrowingCallable call) {
    long start = System.nanoTime();
    Throwable failure = catchThrowable(call);
    assertThat(Duration.ofNanos(System.nanoTime() - start))
        .as("%s", failure)
        .isLessThan(Duration.ofSeconds(seconds));
    return assertThat(failure).isInstanceOf(CollectiveException.class);
  }

  /** Has each of the group's executors run an action once any of its threads is inside a class. */
  public static void whenInside(SparkCollectives group, String className, Action action) {
    onRanks(
        group,
        () -> {
          long end = System.nanoTime() + TimeUnit.SECONDS.toNanos(30);
          CompletableFuture<?> unused =
              CompletableFuture.runAsync(
                  () -> {
                    while (Thread.getAllStackTraces().values().stream()
                        .flatMap(Arrays::stream)
                        .noneMatch(frame -> frame.getClassName().endsWith(className))) {
                      if (System.nanoTime() > end) {
                        return;
                      }
                      LockSupport.parkNanos(5_000_000);
                    }
                    try {
                      action.run();
                    } catch (Exception e) {
                      throw new IllegalStateException(e);
                    }
                  },
                  body -> Daemons.start("watcher", body));
          return "";
        });
  }

  /** Ends the executor, unless another has already done so for this mark. */
  public static void haltOnce(File mark) throws IOException {
    if (mark.createNewFile()) {
      Runtime.getRuntime().halt(1);
    }
  }

  /** Signals a process that this one started. */
  public static void signal(String name, long pid) throws Exception {
    assertThat(ProcessHandle.current().descendants().map(ProcessHandle::pid)).contains(pid);
    assertThat(new ProcessBuilder("sh", "-c", "kill -" + name + " " + pid).start().waitFor())
        .isZero();
  }

  /** Waits, through any interruption. */
  public static void await(BooleanSupplier condition) {
    long start = System.nanoTime();
    while (!condition.getAsBoolean()) {
      assertThat(System.nanoTime() - start).as("the wait").isLessThan(TimeUnit.MINUTES.toNanos(2));
      Thread.interrupted();
      LockSupport.parkNanos(10_000_000);
    }
  }
}
