package io.sparknccl.internal.settings;

import java.io.Serializable;

/**
 * How an executor gets device memory, unless another plugin has decided that.
 *
 * @param pooled whether freed memory is kept for the next allocation
 * @param limit the most bytes in use at once, or 0 for all that the GPU has
 */
public record PoolOptions(boolean pooled, long limit) implements Serializable {
  public static final String LIMIT = "spark.nccl.gpu.memory";
  public static final PoolOptions DEFAULT = new PoolOptions(true, 0);
}
