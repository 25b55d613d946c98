package io.sparknccl.internal.ml.algorithms;

import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.ml.data.Samples;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.function.DoubleUnaryOperator;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/** The weighted mean and spread of each feature over all ranks. The label counts as the last. */
final class Moments {
  /**
   * A column is far from zero if its mean is this many deviations, which would cost three digits.
   */
  private static final double FAR = 1000;

  /** Each pass takes the means closer by about the precision of a sum. */
  private static final int MOST_PASSES = 4;

  /** A column is constant if all but this part of its spread is the rounding of its mean. */
  private static final double CONSTANT = 1e-6;

  /** A difference of weights below this part of their total has lost too many digits. */
  private static final double CANCELLING = 1e-7;

  /** Below this part, even one that is taken in two steps is rounding. */
  private static final double NO_WEIGHT = 1e-22;

  private final double weight;
  private final double squaredWeight;
  private final double[] means;
  private final double[] spreads;

  /**
   * The means of the input's columns. The others are of the values that the samples held when they
   * were measured.
   */
  private final double[] inputMeans;

  private final Samples samples;

  /** The columns that had been shifted by then. */
  private final BitSet shifted = new BitSet();

  /** What rounding has left out of each mean. */
  private final double[] remainders;

  private final BitSet alwaysStored = new BitSet();

  /** The weight of the rows that leave each column out. */
  private final double[] unstored;

  /** Every rank calls it. Passes from the means keep a large offset from costing digits. */
  Moments(Training training) {
    this.samples = training.samples();
    Communicator comm = training.comm();
    int width = samples.features() + 1;
    this.means = new double[width];
    this.spreads = new double[width];
    this.remainders = new double[width];
    double[] plain = sums(training);
    this.weight = estimate(plain);
    this.unstored = unstored(training, plain);
    boolean settled = false;
    for (int pass = 0; pass < MOST_PASSES && !settled; pass++) {
      settled = refine(sums(training));
    }
    this.inputMeans =
        IntStream.range(0, width).mapToDouble(j -> means[j] + samples.shift(j)).toArray();
    IntStream.range(0, width).filter(j -> samples.shift(j) != 0).forEach(shifted::set);
    double squares = 0;
    for (int row = 0; row < samples.rows(); row++) {
      squares += samples.weight(row) * samples.weight(row);
    }
    this.squaredWeight = comm.allReduce(new double[] {squares}, ReduceOp.SUM)[0];
  }

  /** The most heap that it holds, and that the samples hold for it. */
  static long heapBytes(int features) {
    return 8L * (features + 1) * (5 + 3 * Samples.MOMENTS);
  }

  /**
   * Moves the columns that are far from zero to their means, on every rank. Folding such an offset
   * into the coefficients would round away the differences between rows. A column that a sparse row
   * leaves out stays: that zero keeps its deviation large.
   *
   * <p>A column is moved only once, also where several fits share the rows.
   */
  void removeOffsets(Training training) {
    subtract(training, this::isFar);
  }

  /** As {@link #removeOffsets}, where the labels are classes. */
  void removeFeatureOffsets(Training training) {
    subtract(training, j -> j < means.length - 1 && isFar(j));
  }

  /**
   * As {@link #removeOffsets}, for the columns where that rounds no value. A difference is exact
   * where the two numbers are within a factor of 2.
   */
  void removeExactOffsets(Training training) {
    // A constant costs a distance digits only if it is large beside what the features differ by.
    double reach = Math.sqrt(Arrays.stream(spreads, 0, spreads.length - 1).sum() / weight);
    IntPredicate far =
        j -> spreads[j] > 0 ? isFar(j) : alwaysStored.get(j) && Math.abs(means[j]) > 10 * reach;
    if (IntStream.range(0, means.length).noneMatch(far)) {
      return;
    }
    double[] least = {
      IntStream.range(0, samples.rows()).mapToDouble(samples::weight).min().orElse(weight)
    };
    training.comm().allReduce(least, ReduceOp.MIN);
    subtract(
        training, j -> far.test(j) && Math.sqrt(spreads[j] / least[0]) < Math.abs(means[j]) / 4);
  }

  /** The means of the columns as the samples now hold them. */
  double[] centre() {
    return IntStream.range(0, means.length)
        .mapToDouble(
            j ->
                shifted.get(j) || samples.shift(j) == 0
                    ? means[j]
                    : (means[j] - samples.shift(j)) + remainders[j])
        .toArray();
  }

  /** All that has been subtracted from each column so far. */
  double[] shift() {
    return IntStream.range(0, means.length).mapToDouble(samples::shift).toArray();
  }

  /** Whether a column was far from zero as the samples held it. */
  boolean hasFar(boolean labelToo) {
    return IntStream.range(0, means.length - (labelToo ? 0 : 1)).anyMatch(this::isFar);
  }

  double weight() {
    return weight;
  }

  double[] means() {
    return inputMeans;
  }

  /** The unbiased standard deviations, by which MLlib's iterative solvers scale. */
  double[] sampleDeviations() {
    return deviations(weight - squaredWeight / weight);
  }

  /** The biased ones, by which its normal equations scale. */
  double[] populationDeviations() {
    return deviations(weight);
  }

  private boolean isFar(int j) {
    return alwaysStored.get(j)
        && spreads[j] > 0
        && Math.abs(means[j]) > FAR * Math.sqrt(spreads[j] / weight);
  }

  private void subtract(Training training, IntPredicate chosen) {
    int[] moved =
        IntStream.range(0, means.length)
            .filter(j -> samples.shift(j) == 0 && chosen.test(j))
            .toArray();
    if (moved.length > 0) {
      double[] shift = new double[means.length];
      Arrays.stream(moved).forEach(j -> shift[j] = means[j]);
      training.compute(() -> samples.subtract(shift));
    }
  }

  private double[] sums(Training training) {
    return training
        .comm()
        .allReduce(training.sum(() -> training.samples().moments(means)), ReduceOp.SUM);
  }

  /** Takes the sums from zero, and returns the total weight. */
  private double estimate(double[] sums) {
    int width = means.length;
    double total = sums[2 * width - 1];
    Arrays.setAll(means, j -> sums[2 * width + j] / total);
    return total;
  }

  /**
   * Subtracts each column's stored weight from the total, with more digits if they nearly cancel.
   */
  private double[] unstored(Training training, double[] sums) {
    int width = means.length;
    IntStream.range(0, width).forEach(j -> alwaysStored.set(j, sums[j] == sums[width - 1]));
    double[] rest = new double[width];
    Arrays.setAll(rest, j -> alwaysStored.get(j) ? 0 : weight - sums[width + j]);
    if (IntStream.range(0, width)
        .noneMatch(j -> !alwaysStored.get(j) && rest[j] < CANCELLING * weight)) {
      return rest;
    }
    // Multiples of this unit add up exactly in any order, and what is left of a weight is tiny.
    double unit = 2 * Math.ulp(weight);
    double[] weights = IntStream.range(0, samples.rows()).mapToDouble(samples::weight).toArray();
    Arrays.fill(rest, 0);
    for (DoubleUnaryOperator part :
        List.<DoubleUnaryOperator>of(
            w -> Math.rint(w / unit) * unit, w -> w - Math.rint(w / unit) * unit)) {
      samples.relabel(
          (labels, parts) -> Arrays.setAll(parts, row -> part.applyAsDouble(weights[row])));
      double[] partial = sums(training);
      Arrays.setAll(rest, j -> rest[j] + (partial[2 * width - 1] - partial[width + j]));
    }
    samples.relabel((labels, parts) -> System.arraycopy(weights, 0, parts, 0, weights.length));
    Arrays.setAll(rest, j -> rest[j] < NO_WEIGHT * weight ? 0 : rest[j]);
    return rest;
  }

  /** Takes the sums from the means so far, and returns whether those were close enough. */
  private boolean refine(double[] sums) {
    int width = means.length;
    boolean settled = true;
    for (int j = 0; j < width; j++) {

      double first = sums[2 * width + j] - unstored[j] * means[j];
      double second = sums[3 * width + j] + unstored[j] * means[j] * means[j];
      if (!Double.isFinite(second)) {
        throw new ArithmeticException(
            "Cannot fit: the squares of %s overflow. Scale the values down."
                .formatted(j == width - 1 ? "the label" : "feature " + j));
      }
      double step = first / weight;
      double spread = second - first * step;
      double mean = means[j] + step;
      settled &= spread >= second / 4 || mean == means[j];
      spreads[j] = spread <= CONSTANT * second ? 0 : spread;
      remainders[j] = (means[j] - mean) + step;
      means[j] = mean;
    }
    return settled;
  }

  private double[] deviations(double divisor) {
    return Arrays.stream(spreads)
        .map(spread -> divisor > 0 ? Math.sqrt(spread / divisor) : 0)
        .toArray();
  }
}
