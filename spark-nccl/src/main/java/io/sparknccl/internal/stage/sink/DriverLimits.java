package io.sparknccl.internal.stage.sink;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rows.Heap;
import java.io.Serializable;
import org.apache.spark.SparkContext;

/**
 * How large a result the driver takes. Spark would find out only after all the work.
 *
 * @param resultBytes spark.driver.maxResultSize, or the largest long for none
 */
public record DriverLimits(long resultBytes, long heapBytes) implements Serializable {
  /** What a task's result has beside its blocks. */
  private static final long TASK_BYTES = 4 << 10;

  /** Spark's form of a result, the block in it, and the array that is decoded from that. */
  private static final int COPIES = 3;

  /** Call it on the driver. */
  public static DriverLimits of(SparkContext context) {
    long limit = context.getConf().getSizeAsBytes("spark.driver.maxResultSize", "1g");
    return new DriverLimits(limit == 0 ? Long.MAX_VALUE : limit, Heap.usable());
  }

  /**
   * Refuses a result of that size.
   *
   * @param action completes "Cannot"
   */
  public void check(String action, long bytes, int ranks) {
    String problem = "Cannot " + action + ": the result takes " + Messages.size(bytes);
    if (bytes + TASK_BYTES * ranks > resultBytes) {
      throw new CollectiveException(
          problem
              + ", and spark.driver.maxResultSize allows "
              + Messages.size(resultBytes)
              + ". Raise that setting.");
    }
    if (COPIES * bytes > heapBytes) {
      throw new CollectiveException(
          "%s and needs %s of heap, and the driver has %s for it. Raise spark.driver.memory."
              .formatted(problem, Messages.size(COPIES * bytes), Messages.size(heapBytes)));
    }
  }
}
