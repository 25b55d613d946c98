package io.sparknccl.internal.ml.algorithms;

import java.io.Serializable;
import java.util.List;
import java.util.Optional;

/** A learning algorithm with its parameters, for data whose shape is known. */
public interface Trainer extends Serializable {
  /** The columns of the widest matrix, with a row for each feature, that a pass reads or writes. */
  int outputs();

  /** Every rank calls it. Returns the parts of the model, on rank 0. */
  Optional<List<double[]>> train(Training training);
}
