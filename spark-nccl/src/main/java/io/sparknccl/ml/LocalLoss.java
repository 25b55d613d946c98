package io.sparknccl.ml;

import io.sparknccl.spark.RankContext;
import java.io.Serializable;

/** One rank's part of a smooth objective. The objective is the sum of all ranks' parts. */
@FunctionalInterface
public interface LocalLoss {
  /**
   * Returns this rank's loss at a point, and adds its gradient to {@code gradient}, which starts as
   * zeros. It must keep neither array.
   */
  double evaluate(double[] point, double[] gradient);

  /** Makes a rank's loss from its rows. One that is {@link AutoCloseable} is closed after use. */
  @FunctionalInterface
  interface Factory extends Serializable {
    /** Runs once on every rank, also where a rank has no rows. It may use the communicator. */
    LocalLoss create(RankContext rank) throws Exception;
  }
}
