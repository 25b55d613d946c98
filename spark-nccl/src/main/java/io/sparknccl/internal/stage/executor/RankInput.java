package io.sparknccl.internal.stage.executor;

import io.sparknccl.Communicator;
import io.sparknccl.internal.comm.Backend;
import io.sparknccl.internal.comm.Meter;
import io.sparknccl.internal.comm.Resources;
import io.sparknccl.internal.rows.Heap;
import io.sparknccl.internal.table.BusyRanks;
import io.sparknccl.internal.table.Chunks;
import io.sparknccl.internal.table.Closer;
import io.sparknccl.internal.table.Part;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.function.IntToLongFunction;
import java.util.function.Supplier;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskContext$;

/**
 * What a rank works with, beside its rows.
 *
 * @param threads how many it may keep busy
 * @param residents the ranks in this process, itself included
 * @param log takes lines for the driver's log
 * @param warn takes warnings for it
 * @param report takes an error that the rank will throw, where cleaning up first could fail others
 * @param exchange reaches the other ranks without the back end
 * @param resources closed when its result has been read, or its task fails
 */
public record RankInput(
    GroupSpec spec,
    Communicator communicator,
    int threads,
    List<Integer> residents,
    Meter meter,
    Consumer<String> log,
    Consumer<String> warn,
    Consumer<Throwable> report,
    Backend.Exchange exchange,
    Resources resources) {
  public BackendProvider backend() {
    return spec.backend();
  }

  /** Returns the heap that the ranks in this process need together. */
  public long sharedNeed(IntToLongFunction bytesOfRank) {
    return residents.stream().mapToLong(bytesOfRank::applyAsLong).sum();
  }

  /** As {@link Heap#require} for {@link #sharedNeed}, and then reserves this rank's part. */
  public void claimHeap(
      IntToLongFunction bytesOfRank, Supplier<String> action, String alternative) {
    Heap.require(sharedNeed(bytesOfRank), action, alternative);
    Heap.reserve(bytesOfRank.applyAsLong(communicator.rank()));
  }

  /** Returns a closer that closes with the {@link #resources}. */
  public Closer closer() {
    Closer closer = new Closer();
    resources.add(closer::close);
    return closer;
  }

  /** Every rank calls it, before work that takes some of them far longer than others. */
  public BusyRanks busy() {
    return new BusyRanks(communicator, exchange, spec.settings().timeout());
  }

  /** Call it on the task's thread. See {@link Chunks#Chunks}. */
  public Chunks chunks(List<Part> parts, boolean mayDecline) {
    return new Chunks(
        parts,
        mayDecline,
        new Chunks.Rank(
            communicator, exchange, threads, spec.settings().timeout(), meter, asTask()));
  }

  /**
   * Call it on the task's thread. Returns what runs work on any thread with the task's context,
   * which has the session's settings, and releases the blocks that the work was reading.
   */
  public Executor asTask() {
    TaskContext task = TaskContext.get();
    return work -> {
      TaskContext own = TaskContext.get();
      TaskContext$.MODULE$.setTaskContext(task);
      try {
        work.run();
      } finally {
        TaskContext$.MODULE$.setTaskContext(own);
      }
    };
  }
}
