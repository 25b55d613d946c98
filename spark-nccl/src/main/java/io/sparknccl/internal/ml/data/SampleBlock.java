package io.sparknccl.internal.ml.data;

import java.io.Serializable;

/** Rows of one kind from one partition. All values are finite, and all weights positive. */
public abstract sealed class SampleBlock implements Serializable permits DenseBlock, SparseBlock {
  private static final long serialVersionUID = 1;

  private final int features;
  private final long firstId;
  private final double[] labels;
  private final double[] weights;

  SampleBlock(int features, long firstId, double[] labels, double[] weights) {
    this.features = features;
    this.firstId = firstId;
    this.labels = labels;
    this.weights = weights;
  }

  public abstract Share share();

  public final int features() {
    return features;
  }

  public final int rows() {
    return labels.length;
  }

  /** Rows have consecutive ids from this one, which do not depend on the rank that gets them. */
  final long firstId() {
    return firstId;
  }

  public final double[] labels() {
    return labels;
  }

  final double[] weights() {
    return weights;
  }
}
