package io.sparknccl.internal.stage.executor;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.nccl.GpuStack;
import io.sparknccl.internal.rendezvous.FailureException;
import java.util.Base64;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.spark.TaskContext;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The driver's ncclUniqueIds, which tasks read from their BarrierTaskContext, or under dynamic
 * allocation from their plain one. An id is good for one init and leaks a thread until then, so a
 * process keeps one spare for all its groups.
 */
public final class UniqueIds {
  /** The local property: the driver's NCCL version, a colon, and the id in Base64. */
  public static final String PROPERTY = "spark.nccl.uniqueId";

  private static final Logger LOG = LoggerFactory.getLogger(UniqueIds.class);
  private static final AtomicReference<@Nullable String> SPARE = new AtomicReference<>();

  private UniqueIds() {}

  /**
   * Returns nothing where the driver cannot load NCCL, as on most clusters; rank 0 makes it then.
   */
  public static Optional<String> take() {
    String spare = SPARE.getAndSet(null);
    if (spare != null) {
      return Optional.of(spare);
    }
    try {
      return Optional.of(
          GpuStack.loadNccl() + ":" + Base64.getEncoder().encodeToString(GpuStack.newUniqueId()));
    } catch (CollectiveException | FailureException e) {
      LOG.debug("Rank 0 will make the ncclUniqueId: {}", e.getMessage());
      return Optional.empty();
    }
  }

  /** Takes back an id that no init has touched. */
  public static void giveBack(String id) {
    SPARE.set(id);
  }

  /** Returns the driver's id, unless it sent none or has another NCCL than the ranks. */
  static Optional<byte[]> read(TaskContext task) {
    String prefix = GpuStack.loadNccl() + ":";
    return Optional.ofNullable(task.getLocalProperty(PROPERTY))
        .filter(id -> id.startsWith(prefix))
        .map(id -> Base64.getDecoder().decode(id.substring(prefix.length())));
  }
}
