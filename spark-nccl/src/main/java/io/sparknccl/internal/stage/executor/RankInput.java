package io.sparknccl.internal.stage.executor;

import io.sparknccl.Communicator;
import io.sparknccl.internal.comm.Backend;
import io.sparknccl.internal.comm.Meter;
import io.sparknccl.internal.comm.Resources;
import io.sparknccl.internal.table.Chunks;
import io.sparknccl.internal.table.Part;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskContext$;

/**
 * What a rank works with, beside its rows.
 *
 * @param threads how many it may keep busy
 * @param log takes lines for the driver's log
 * @param exchange reaches the other ranks without the back end
 * @param resources closed when its result has been read, or its task fails
 */
public record RankInput(
    GroupSpec spec,
    Communicator communicator,
    int threads,
    Meter meter,
    Consumer<String> log,
    Backend.Exchange exchange,
    Resources resources) {
  public BackendProvider backend() {
    return spec.backend();
  }

  /** Call it on the task's thread. See {@link Chunks#Chunks}. */
  public Chunks chunks(List<Part> parts, boolean mayDecline) {
    // With the task's context, Spark releases the blocks that a thread was reading when it ends.
    TaskContext task = TaskContext.get();
    Executor asTask =
        reading -> {
          TaskContext$.MODULE$.setTaskContext(task);
          try {
            reading.run();
          } finally {
            TaskContext$.MODULE$.unset();
          }
        };
    return new Chunks(
        parts,
        mayDecline,
        new Chunks.Rank(communicator, exchange, threads, spec.settings().timeout(), meter, asTask));
  }
}
