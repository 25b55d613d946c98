package io.sparknccl.internal.stage.executor;

import io.sparknccl.Communicator;
import io.sparknccl.internal.comm.RankSession;
import io.sparknccl.internal.rendezvous.RosterCheck;
import io.sparknccl.internal.settings.Settings;
import java.io.IOException;
import java.io.Serializable;
import java.util.Optional;
import org.apache.spark.TaskContext;

/**
 * Answers every question of a call that depends on its back end. It travels to the executors, and
 * loads no native library until a rank opens it.
 */
public interface BackendProvider extends Serializable {
  static BackendProvider named(String name) {
    return name.equals(Settings.NCCL) ? new NcclProvider() : new TcpProvider();
  }

  String name();

  /** Whether a rank needs a GPU, and so has an executor to itself. */
  boolean needsGpu();

  /** Whether ranks hold their rows as cuDF tables. */
  boolean hasTables();

  /** What the driver checks before any rank connects. */
  RosterCheck rosterCheck();

  /** Returns an id with which ranks can connect, if the driver makes one. See {@link UniqueIds}. */
  Optional<String> takeUniqueId(Settings settings);

  /** Opens the back end on a rank's task, and joins the other ranks. */
  Communicator join(RankSession.RankAttempt attempt, GroupSpec spec, TaskContext task)
      throws IOException;

  /** Runs when a rank's task has ended, whether or not it could join. */
  default void leave(boolean failed) {}

  /** Returns what a rank's task should throw for an error of its work. */
  default Throwable explain(Throwable error) {
    return error;
  }

  /** Whether a call failed, as the driver sees it, because a GPU was full. */
  default boolean isOutOfMemory(Throwable error) {
    return false;
  }
}
