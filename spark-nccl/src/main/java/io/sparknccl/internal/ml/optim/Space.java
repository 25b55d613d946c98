package io.sparknccl.internal.ml.optim;

/** The memory that holds an optimiser's vectors. One thread uses it. */
public interface Space extends AutoCloseable {
  /** Returns a vector whose values are arbitrary. */
  Vec allocate(int length);

  /** Returns a vector of those values, which may share the array. */
  Vec of(double[] values);

  /** Frees all its vectors. */
  @Override
  void close();
}
