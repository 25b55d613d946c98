package io.sparknccl.spark;

import java.io.Serializable;

/** The {@code seqOp} of {@link SparkCollectives#aggregate}. */
@FunctionalInterface
public interface ArrayAccumulator<T> extends Serializable {
  /** Adds an element's contribution to {@code sums}, in place. */
  void add(double[] sums, T element);
}
