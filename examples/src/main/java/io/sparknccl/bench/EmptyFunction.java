package io.sparknccl.bench;

import io.sparknccl.Batch;
import io.sparknccl.spark.RankContext;
import io.sparknccl.spark.RankFunction;
import org.apache.spark.sql.types.StructType;

/** The peer of an empty Python function in {@code examples/peers/python_ranks.py}. */
public final class EmptyFunction implements RankFunction {
  private static final long serialVersionUID = 1;

  @Override
  public Batch apply(RankContext rank) {
    return Batch.empty(new StructType().add("n", "int"));
  }
}
