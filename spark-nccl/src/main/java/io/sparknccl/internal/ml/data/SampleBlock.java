package io.sparknccl.internal.ml.data;

import scala.Product;
import scala.Tuple7;

/** Rows of one kind from one partition. All values are finite, and no weight is negative. */
public abstract sealed class SampleBlock permits DenseBlock, SparseBlock {

  private final int features;
  private final long firstId;
  private final RowNumbers numbers;

  SampleBlock(int features, long firstId, RowNumbers numbers) {
    this.features = features;
    this.firstId = firstId;
    this.numbers = numbers;
  }

  public abstract Share share();

  /**
   * Returns the form in which Spark stores it. Kryo may be set to refuse every class that Spark has
   * not registered.
   */
  public final Product toTuple() {
    long[] header = {features, firstId};
    double[] labels = numbers.labels();
    double[] weights = numbers.weights();
    return this instanceof SparseBlock sparse
        ? new Tuple7<>(
            header,
            labels,
            weights,
            numbers.offsets(),
            sparse.starts(),
            sparse.indices(),
            sparse.values())
        : new Tuple7<>(
            header,
            labels,
            weights,
            numbers.offsets(),
            ((DenseBlock) this).starts(),
            new int[0],
            ((DenseBlock) this).bytes());
  }

  /** Undoes {@link #toTuple}, and copies nothing. */
  public static SampleBlock of(Product tuple) {
    long[] header = (long[]) tuple.productElement(0);
    RowNumbers numbers =
        new RowNumbers(
            (double[]) tuple.productElement(1),
            (double[]) tuple.productElement(2),
            (double[]) tuple.productElement(3));
    int[] starts = (int[]) tuple.productElement(4);
    return tuple.productElement(6) instanceof byte[] bytes
        ? new DenseBlock((int) header[0], header[1], numbers, bytes, starts)
        : new SparseBlock(
            (int) header[0],
            header[1],
            numbers,
            starts,
            (int[]) tuple.productElement(5),
            (double[]) tuple.productElement(6));
  }

  public final int features() {
    return features;
  }

  public final int rows() {
    return numbers.rows();
  }

  /** Rows have consecutive ids from this one, which do not depend on the rank that gets them. */
  final long firstId() {
    return firstId;
  }

  public final RowNumbers numbers() {
    return numbers;
  }
}
