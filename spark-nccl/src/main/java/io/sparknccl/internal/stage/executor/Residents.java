package io.sparknccl.internal.stage.executor;

import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskCompletionListener;

/** Which ranks of a round run in this process, and so share its heap. */
final class Residents {
  private static final Set<Resident> ALL = ConcurrentHashMap.newKeySet();

  private record Resident(UUID group, long round, int rank) {}

  private Residents() {}

  /** Counts a rank until its task ends. Call it before the rank joins. */
  static void enter(UUID group, long round, TaskContext task) {
    Resident resident = new Resident(group, round, task.partitionId());
    ALL.add(resident);
    task.addTaskCompletionListener((TaskCompletionListener) ended -> ALL.remove(resident));
  }

  /** Returns them in order. All are there once a rank has joined. */
  static List<Integer> of(UUID group, long round) {
    return ALL.stream()
        .filter(r -> r.group().equals(group) && r.round() == round)
        .map(Resident::rank)
        .sorted()
        .toList();
  }
}
