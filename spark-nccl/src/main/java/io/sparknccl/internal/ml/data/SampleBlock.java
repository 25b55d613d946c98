package io.sparknccl.internal.ml.data;

import scala.Product;
import scala.Tuple6;

/** Rows of one kind from one partition. All values are finite, and all weights positive. */
public abstract sealed class SampleBlock permits DenseBlock, SparseBlock {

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

  /**
   * Returns the form in which Spark stores it. Kryo may be set to refuse every class that Spark has
   * not registered.
   */
  public final Product toTuple() {
    long[] header = {features, firstId};
    return this instanceof SparseBlock sparse
        ? new Tuple6<>(header, labels, weights, sparse.starts(), sparse.indices(), sparse.values())
        : new Tuple6<>(
            header,
            labels,
            weights,
            ((DenseBlock) this).starts(),
            new int[0],
            ((DenseBlock) this).bytes());
  }

  /** Undoes {@link #toTuple}, and copies nothing. */
  public static SampleBlock of(Product tuple) {
    long[] header = (long[]) tuple.productElement(0);
    double[] labels = (double[]) tuple.productElement(1);
    double[] weights = (double[]) tuple.productElement(2);
    int[] starts = (int[]) tuple.productElement(3);
    return tuple.productElement(5) instanceof byte[] bytes
        ? new DenseBlock((int) header[0], header[1], labels, weights, bytes, starts)
        : new SparseBlock(
            (int) header[0],
            header[1],
            labels,
            weights,
            starts,
            (int[]) tuple.productElement(4),
            (double[]) tuple.productElement(5));
  }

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
