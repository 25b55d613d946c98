package io.sparknccl.internal.ml.data;

import io.sparknccl.internal.stage.storage.PieceSummary;

/**
 * The size of some rows, and the largest class label that has any weight, or 0 where labels are no
 * classes.
 */
public record SampleSummary(Share share, int largestClass) implements PieceSummary {
  /** How many longs {@link #write} takes. */
  public static final int LONGS = 6;

  public static SampleSummary of(Share share, RowNumbers numbers, TrainingColumns columns) {
    double largest = 0;
    for (int row = 0; columns.classLabels() && row < numbers.rows(); row++) {
      largest = Math.max(largest, numbers.weights()[row] > 0 ? numbers.labels()[row] : 0);
    }
    return new SampleSummary(share, (int) largest);
  }

  public static SampleSummary read(long[] from, int at) {
    return new SampleSummary(
        new Share((int) from[at], from[at + 1], from[at + 2], from[at + 3], (int) from[at + 4]),
        (int) from[at + 5]);
  }

  public void write(long[] to, int at) {
    long[] numbers = {
      share.features(),
      share.denseRows(),
      share.sparseRows(),
      share.stored(),
      share.valueBytes(),
      largestClass
    };
    System.arraycopy(numbers, 0, to, at, LONGS);
  }

  /** For rows with the same number of features. */
  public SampleSummary plus(SampleSummary other) {
    return new SampleSummary(share.plus(other.share), Math.max(largestClass, other.largestClass));
  }

  @Override
  public long bytes() {
    return share.bytes();
  }
}
