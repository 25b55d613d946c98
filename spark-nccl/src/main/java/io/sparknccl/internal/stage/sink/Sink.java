package io.sparknccl.internal.stage.sink;

/**
 * Where the ranks' blocks go.
 *
 * @param driverBytes up to which rank 0's blocks come back with its task
 * @param lasting whether they are read after the call, and so are worth a checkpoint
 */
public record Sink(long driverBytes, boolean lasting) {
  public static final Sink DRIVER = new Sink(Long.MAX_VALUE, false);
}
