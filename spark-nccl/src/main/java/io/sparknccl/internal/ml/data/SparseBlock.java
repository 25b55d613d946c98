package io.sparknccl.internal.ml.data;

/** Compressed sparse rows. A row's indices ascend, and are less than the number of features. */
public final class SparseBlock extends SampleBlock {

  private final int[] starts;
  private final int[] indices;
  private final double[] values;

  /**
   * @param starts where each row begins in the other two arrays, and where the last one ends
   */
  public SparseBlock(
      int features,
      long firstId,
      RowNumbers numbers,
      int[] starts,
      int[] indices,
      double[] values) {
    super(features, firstId, numbers);
    this.starts = starts;
    this.indices = indices;
    this.values = values;
  }

  @Override
  public Share share() {
    return new Share(features(), 0, rows(), values.length, 0);
  }

  public int[] starts() {
    return starts;
  }

  public int[] indices() {
    return indices;
  }

  public double[] values() {
    return values;
  }
}
