package io.sparknccl.internal.stage.sink;

/**
 * Where the ranks' blocks go.
 *
 * @param driverBytes up to which rank 0's blocks come back with its task
 * @param lasting whether they are read after the call, and so are worth a checkpoint
 * @param sliced whether they are stored as {@link Slices}
 */
public record Sink(long driverBytes, boolean lasting, boolean sliced) {
  /**
   * For blocks that the driver reads at once. Spark makes several copies of a task's result, so the
   * driver fetches larger ones itself.
   */
  public static Sink driver(DriverLimits limits) {
    return new Sink(Math.min(16L << 20, limits.resultBytes() / 2), false, false);
  }
}
