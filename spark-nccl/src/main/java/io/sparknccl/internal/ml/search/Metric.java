package io.sparknccl.internal.ml.search;

import io.sparknccl.Communicator;
import java.io.Serializable;

/** What one of Spark's evaluators computes. */
public sealed interface Metric extends Serializable
    permits RegressionMetric, CurveMetric, ClassMetric {
  /** The part of the work that all ranks do together, and that gives each of them the metric. */
  interface Total {
    double over(Communicator comm);
  }

  /** What it needs of a model. */
  Predictor.Output output();

  /** Does this rank's own part, on any thread. */
  Total measure(Validation rows, double[] values);
}
