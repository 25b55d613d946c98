package io.sparknccl.internal.ml.data;

import io.sparknccl.internal.stage.storage.PieceSummary;

/** The size of some rows, and their largest class label, or 0 where labels are no classes. */
public record SampleSummary(Share share, int largestClass) implements PieceSummary {
  /** How many longs {@link #write} takes. */
  public static final int LONGS = 5;

  public static SampleSummary of(Share share, double[] labels, TrainingColumns columns) {
    double largest = 0;
    for (int row = 0; columns.classLabels() && row < labels.length; row++) {
      largest = Math.max(largest, labels[row]);
    }
    return new SampleSummary(share, (int) largest);
  }

  public static SampleSummary read(long[] from, int at) {
    return new SampleSummary(
        new Share((int) from[at], from[at + 1], from[at + 2], from[at + 3]), (int) from[at + 4]);
  }

  public void write(long[] to, int at) {
    long[] numbers = {
      share.features(), share.denseRows(), share.sparseRows(), share.stored(), largestClass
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
