package io.sparknccl.internal.ml.data;

import io.sparknccl.Buffer;
import java.util.Iterator;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;

/**
 * One rank's training rows in a back end's memory, and the passes over them. Dense rows are
 * numbered before sparse ones. One thread at a time uses it.
 *
 * <p><i>Coefficients</i> for k outputs are a matrix of k columns, stored by rows: a row for each
 * feature, and then one of intercepts.
 */
public abstract class Samples implements AutoCloseable {
  /** The sections of {@link #moments}: how many values, and the sums of w, w x and w x². */
  public static final int MOMENTS = 4;

  protected final int features;
  protected final int denseRows;
  protected final int rows;
  protected final double[] labels;
  protected final double[] weights;

  /** Each row's fold, or nothing. */
  protected double[] folds = {};

  private final long[] ids;
  private double[] offsets = {};
  private double[] scoreWeights = {};

  /** What has been subtracted from each feature and from the label, or nothing. */
  private double[] shift = {};

  private boolean normalized;
  private int placedDense;
  private int placedSparse;

  protected Samples(Share share) {
    this.features = share.features();
    this.denseRows = (int) share.denseRows();
    this.rows = (int) share.rows();
    this.labels = new double[rows];
    this.weights = new double[rows];
    this.ids = new long[rows];
  }

  /** Takes in the blocks that make up the share, once. */
  public final void load(Iterator<SampleBlock> blocks) {
    while (blocks.hasNext()) {
      SampleBlock block = blocks.next();
      int first = place(block instanceof DenseBlock, block.firstId(), block.numbers());
      if (block instanceof DenseBlock dense) {
        add(dense, first);
      } else {
        add((SparseBlock) block, first);
      }
    }
    finishLoading();
  }

  /** The id of a partition's first row. */
  public static long firstId(int partition) {
    return (long) partition << 36;
  }

  /** Numbers the next rows of one kind, and returns the first number. */
  protected final int place(boolean dense, long firstId, RowNumbers more) {
    int count = more.rows();
    int first = dense ? placedDense : denseRows + placedSparse;
    System.arraycopy(more.labels(), 0, labels, first, count);
    System.arraycopy(more.weights(), 0, weights, first, count);
    offsets = placed(offsets, more.offsets(), first);
    folds = placed(folds, more.folds(), first);
    scoreWeights = placed(scoreWeights, more.scoreWeights(), first);
    for (int i = 0; i < count; i++) {
      ids[first + i] = firstId + i;
    }
    placedDense += dense ? count : 0;
    placedSparse += dense ? 0 : count;
    return first;
  }

  private double[] placed(double[] all, double[] more, int first) {
    double[] target = all.length == 0 && more.length > 0 ? new double[rows] : all;
    System.arraycopy(more, 0, target, more.length == 0 ? 0 : first, more.length);
    return target;
  }

  public final int features() {
    return features;
  }

  public final int rows() {
    return rows;
  }

  public final double label(int row) {
    return labels[row];
  }

  public final double weight(int row) {
    return weights[row];
  }

  /** What a generalised linear model adds to the row's margin. */
  public final double offset(int row) {
    return offsets.length == 0 ? 0 : offsets[row];
  }

  /**
   * Whether a model that is trained without that fold, or {@link Folds#NONE}, leaves the row out.
   */
  public final boolean isHeldOut(int row, int fold) {
    return fold != Folds.NONE && folds[row] == fold;
  }

  /** The row's weight to an evaluator. */
  public final double scoreWeight(int row) {
    return scoreWeights.length == 0 ? 1 : scoreWeights[row];
  }

  /** Lends the arrays of the labels and the weights, for them to be changed. */
  public final void relabel(BiConsumer<double[], double[]> change) {
    change.accept(labels, weights);
    numbersChanged();
  }

  /** A number that no other row of the input has. */
  public final long id(int row) {
    return ids[row];
  }

  /**
   * Returns the {@link #MOMENTS} sections of the stored values, measured from a centre. The centre
   * and each section have an element for each feature, and then one for the label.
   */
  public final double[] moments(double[] centre) {
    int width = features + 1;
    double[] sums = featureMoments(centre);
    double denseWeight = 0;
    double weight = 0;
    double first = 0;
    double second = 0;
    for (int row = 0; row < rows; row++) {
      double offset = labels[row] - centre[features];
      weight += weights[row];
      denseWeight = row < denseRows ? weight : denseWeight;
      first += weights[row] * offset;
      second += weights[row] * offset * offset;
    }
    for (int feature = 0; feature < features; feature++) {
      sums[feature] += denseRows;
      sums[width + feature] += denseWeight;
    }
    sums[features] = rows;
    sums[width + features] = weight;
    sums[2 * width + features] = first;
    sums[3 * width + features] = second;
    return sums;
  }

  /**
   * Subtracts a point from every row. It is zero at every feature that a sparse row leaves out, and
   * wherever an earlier point was not.
   */
  public final void subtract(double[] featuresAndLabel) {
    shift =
        IntStream.rangeClosed(0, features)
            .mapToDouble(j -> shift(j) + featuresAndLabel[j])
            .toArray();
    for (int row = 0; row < rows; row++) {
      labels[row] -= featuresAndLabel[features];
    }
    numbersChanged();
    subtractFromFeatures(featuresAndLabel);
  }

  /** All that has been subtracted from a feature, or from the label. */
  public final double shift(int column) {
    return shift.length == 0 ? 0 : shift[column];
  }

  /** The length of the sums of a {@link #pass}. */
  public final int sumsLength(Loss kind, int outputs) {
    return (features + 1) * outputs + 1 + kind.moreSums(outputs);
  }

  /**
   * Computes the weighted loss and its gradient.
   *
   * @param coefficients followed by the loss's parameters
   * @param sums gets the gradient, laid out as the coefficients are, then the loss, and then {@link
   *     Loss#moreSums}
   */
  public abstract void pass(Loss kind, int outputs, Buffer coefficients, Buffer sums);

  /**
   * As {@link #pass}, for several models in one reading of the rows.
   *
   * @param heldOut the fold that each model leaves out
   * @param coefficients the models' columns side by side, followed by each model's parameters
   * @param sums gets the gradient, and then each model's loss and further sums
   */
  public abstract void passAll(
      Loss kind, int outputs, int[] heldOut, Buffer coefficients, Buffer sums);

  /** The most margins that {@link #passAll} has the memory for. */
  public abstract int mostMargins();

  /** Multiplies each row's features by some coefficients, which have no intercept. */
  public abstract void multiply(double[] slopes, double[] products);

  /**
   * Scales each row to length 1, before any {@link #subtract}. Returns false if a row's length is 0
   * or overflows.
   */
  public final boolean normalize() {
    normalized = normalized || normalizeRows();
    return normalized;
  }

  /**
   * Returns the square matrix that is the sum of w z z', where z is features and label less the
   * centre.
   */
  public abstract double[] gram(double[] centre);

  /**
   * Gives each row its squared distance from a point, as the label that {@link Loss#NEAREST} needs.
   */
  public abstract void measureFrom(double[] origin);

  /** Finds each row's centre and unweighted loss under {@link Loss#NEAREST}. */
  public abstract void nearest(int outputs, double[] coefficients, int[] centres, double[] losses);

  /** Returns a row's features. */
  public abstract double[] row(int row);

  @Override
  public abstract void close();

  protected abstract void add(DenseBlock block, int firstRow);

  protected abstract void add(SparseBlock block, int firstRow);

  protected abstract void finishLoading();

  protected abstract boolean normalizeRows();

  /** Runs when the labels or the weights here have changed. */
  protected abstract void numbersChanged();

  protected abstract void subtractFromFeatures(double[] point);

  /** As {@link #moments}, without the label, and without the first two sections for dense rows. */
  protected abstract double[] featureMoments(double[] centre);
}
