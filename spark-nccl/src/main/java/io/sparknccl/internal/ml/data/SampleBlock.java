package io.sparknccl.internal.ml.data;

import java.util.function.IntFunction;
import scala.Product;
import scala.Tuple5;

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
    long[] header = {features, firstId, share().valueBytes()};
    Product own =
        new Tuple5<>(
            numbers.labels(),
            numbers.weights(),
            numbers.offsets(),
            numbers.folds(),
            numbers.scoreWeights());
    return this instanceof SparseBlock sparse
        ? new Tuple5<>(header, own, sparse.starts(), sparse.indices(), sparse.values())
        : new Tuple5<>(
            header, own, ((DenseBlock) this).starts(), new int[0], ((DenseBlock) this).bytes());
  }

  /** Undoes {@link #toTuple}, and copies nothing. */
  public static SampleBlock of(Product tuple) {
    long[] header = (long[]) tuple.productElement(0);
    IntFunction<double[]> own =
        i -> (double[]) ((Product) tuple.productElement(1)).productElement(i);
    RowNumbers numbers =
        new RowNumbers(own.apply(0), own.apply(1), own.apply(2), own.apply(3), own.apply(4));
    int[] starts = (int[]) tuple.productElement(2);
    return tuple.productElement(4) instanceof byte[] bytes
        ? new DenseBlock((int) header[0], (int) header[2], header[1], numbers, bytes, starts)
        : new SparseBlock(
            (int) header[0],
            header[1],
            numbers,
            starts,
            (int[]) tuple.productElement(3),
            (double[]) tuple.productElement(4));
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
