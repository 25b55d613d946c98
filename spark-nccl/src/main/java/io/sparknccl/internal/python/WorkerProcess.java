package io.sparknccl.internal.python;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * A Python worker's process, and those that its function has started.
 *
 * @param group its process group, which is its daemon's
 */
record WorkerProcess(ProcessHandle handle, long group) {
  /** A worker in a container of its own has a number that means another process here. */
  static Optional<WorkerProcess> of(long pid, long group) {
    return ProcessHandle.of(pid)
        .filter(WorkerProcess::isOurs)
        .map(handle -> new WorkerProcess(handle, group));
  }

  void kill() {
    List<ProcessHandle> children = handle.isAlive() ? handle.descendants().toList() : List.of();
    handle.destroyForcibly();
    children.forEach(WorkerProcess::killUnlessTracker);
    killOrphans();
  }

  /**
   * A dead worker's children, and a shell's background jobs, have a new parent but stay in the
   * group. Without Spark's daemon that group is also this process's, and its shell's.
   */
  void killOrphans() {
    if (ProcessHandle.of(group).filter(WorkerProcess::isOurs).isPresent()) {
      ProcessHandle.allProcesses()
          .filter(other -> isInGroup(other) && !isOurs(other))
          .forEach(WorkerProcess::killUnlessTracker);
    }
  }

  /** Python's resource tracker removes the others' shared memory once they are gone, and ends. */
  private static void killUnlessTracker(ProcessHandle process) {
    if (!process.info().commandLine().orElse("").contains(".resource_tracker import main")) {
      process.destroyForcibly();
    }
  }

  private boolean isInGroup(ProcessHandle process) {
    try {
      String stat = Files.readString(Path.of("/proc/" + process.pid() + "/stat"));
      return stat.substring(stat.lastIndexOf(')')).split(" ", 5)[3].equals(Long.toString(group));
    } catch (IOException gone) {
      return false;
    }
  }

  private static boolean isOurs(ProcessHandle process) {
    return Stream.iterate(process.parent(), Optional::isPresent, step -> step.get().parent())
        .anyMatch(ancestor -> ancestor.get().equals(ProcessHandle.current()));
  }
}
