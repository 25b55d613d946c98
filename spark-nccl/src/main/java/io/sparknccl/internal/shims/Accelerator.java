package io.sparknccl.internal.shims;

import java.util.List;
import java.util.Optional;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanExec;
import org.apache.spark.sql.execution.adaptive.QueryStageExec;
import org.apache.spark.sql.vectorized.ColumnarBatch;

/**
 * Reads the RAPIDS Accelerator's plans. Its own {@code ColumnarRdd} changes a setting of the whole
 * session meanwhile, and converts rows in silence where a plan does not end on the GPU.
 */
public final class Accelerator {
  private static final String TO_ROWS = "com.nvidia.spark.rapids.GpuColumnarToRowExec";

  private Accelerator() {}

  public static boolean isIn(SparkContext context) {
    return context.conf().get("spark.plugins", "").contains("com.nvidia.spark");
  }

  /**
   * Returns the batches from which the Accelerator would make a plan's rows, if it ends on the GPU.
   * Their consumer closes them. Adaptive execution runs its shuffles in here.
   */
  public static Optional<RDD<ColumnarBatch>> batches(SparkPlan executed) {
    SparkPlan last =
        executed instanceof AdaptiveSparkPlanExec adaptive
            ? adaptive.finalPhysicalPlan()
            : executed;
    // Spark 4 wraps the result in a stage of its own.
    last = last instanceof QueryStageExec stage ? stage.plan() : last;
    return last.getClass().getName().equals(TO_ROWS)
        ? Optional.of(((SparkPlan) last.productElement(0)).executeColumnar())
        : Optional.empty();
  }

  /** Lends the cuDF column behind one of a batch's. */
  public static Object column(ColumnarBatch batch, int index) {
    return ScalaBridge.call(batch.column(index), "getBase", List.of());
  }
}
