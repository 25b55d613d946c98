package io.sparknccl.internal.ml.algorithms;

import java.io.Serializable;
import java.util.List;
import java.util.Optional;

/** A learning algorithm with its parameters, for data whose shape is known. */
public interface Trainer<R extends Trainer.Result> extends Serializable {
  /** What training found. It travels to the driver as arrays. */
  interface Result {
    List<double[]> arrays();
  }

  /** The columns of the widest matrix, with a row for each feature, that a pass reads or writes. */
  int outputs();

  /** Returns a trainer that gives the same model of that many rows, and may need less memory. */
  default Trainer<R> forRows(long rows) {
    return this;
  }

  /** How many models it trains. */
  default int models() {
    return 1;
  }

  /** Completes "Cannot fit", with what makes the model as large as it is. */
  String describe(int features);

  /** About the most heap that it holds on a rank, however many rows there are. */
  long heapBytes(int features, boolean leads);

  /**
   * How many vectors as long as the coefficients its optimiser holds on rank 0. {@link #heapBytes}
   * counts them.
   */
  default int vectors() {
    return 0;
  }

  /** The heap that it holds for each row. */
  default int rowBytes() {
    return 0;
  }

  /** About the size of {@link Result#arrays}. */
  long resultBytes(int features);

  /** Every rank calls it. Returns the result on rank 0. */
  Optional<R> train(Training training);

  /** The inverse of {@link Result#arrays}. */
  R read(List<double[]> arrays);
}
