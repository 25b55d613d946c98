package io.sparknccl.internal.ml.search;

import io.sparknccl.internal.comm.RangeSplitter;
import java.io.Serializable;
import java.util.function.IntFunction;
import java.util.function.IntToDoubleFunction;
import org.apache.spark.ml.regression.GeneralizedLinearRegression.FamilyAndLink;
import org.jspecify.annotations.Nullable;

/** Turns a linear model's margins into what Spark's model of it writes. */
public sealed interface Predictor extends Serializable {
  /** A number for each row. */
  enum Output {
    PREDICTION,
    /** Of class 1. */
    RAW,
    /** Of class 1. */
    PROBABILITY,
    /** Of the row's own label. */
    LIKELIHOOD
  }

  /**
   * The margins of some rows.
   *
   * @param softmax whether there is one for each class
   * @param of computes one output's for all the rows, in a new array
   */
  @SuppressWarnings("ArrayRecordComponent") // They are never compared.
  record Margins(
      int outputs,
      boolean softmax,
      IntFunction<double[]> of,
      double[] labels,
      RangeSplitter threads) {
    /** Replaces the values, on the rank's threads. */
    double[] set(double[] values, IntToDoubleFunction value) {
      threads.run(
          values.length,
          (from, to) -> {
            for (int row = from; row < to; row++) {
              values[row] = value.applyAsDouble(row);
            }
          });
      return values;
    }
  }

  double[] predict(Output output, Margins margins);

  /** Takes null for the identity. */
  record Regression(@Nullable FamilyAndLink model) implements Predictor {
    @Override
    public double[] predict(Output output, Margins margins) {
      double[] values = margins.of().apply(0);
      FamilyAndLink link = model;
      return link == null ? values : margins.set(values, row -> link.fitted(values[row]));
    }
  }

  /**
   * A classifier.
   *
   * @param cut above which a lone margin means class 1
   * @param thresholds by which each class's probability is divided, or null
   */
  @SuppressWarnings("ArrayRecordComponent") // They are never compared.
  record Classes(double cut, double @Nullable [] thresholds) implements Predictor {
    @Override
    public double[] predict(Output output, Margins margins) {
      if (margins.softmax()) {
        if (margins.outputs() != 2 && (output == Output.RAW || output == Output.PROBABILITY)) {
          throw new IllegalArgumentException(
              "Cannot use a binary evaluator on a model of " + margins.outputs() + " classes.");
        }
        return output == Output.RAW
            ? margins.of().apply(1)
            : output == Output.PREDICTION ? likeliest(margins) : probability(output, margins);
      }
      double[] values = margins.of().apply(0);
      return margins.set(
          values,
          row ->
              switch (output) {
                case RAW -> values[row];
                case PREDICTION -> values[row] > cut ? 1 : 0;
                case PROBABILITY, LIKELIHOOD -> {
                  double ofZero = 1 / (1 + Math.exp(values[row]));
                  double wanted = wanted(output, margins, row);
                  yield wanted == 0 ? ofZero : wanted == 1 ? 1 - ofZero : 0;
                }
              });
    }

    private double[] likeliest(Margins margins) {
      double[] classes = new double[margins.labels().length];
      double[] best = margins.set(new double[classes.length], row -> Double.NEGATIVE_INFINITY);
      for (int c = 0; c < margins.outputs(); c++) {
        int current = c;
        double handicap = thresholds == null ? 0 : Math.log(thresholds[c]);
        double[] own = margins.of().apply(c);
        margins.set(classes, row -> own[row] - handicap > best[row] ? current : classes[row]);
        margins.set(best, row -> classes[row] == current ? own[row] - handicap : best[row]);
      }
      return classes;
    }

    /** It holds one class's margins at a time, since there may be thousands. */
    private static double[] probability(Output output, Margins margins) {
      int rows = margins.labels().length;
      double[] most = margins.set(new double[rows], row -> Double.NEGATIVE_INFINITY);
      double[] chosen = most.clone();
      double[] sums = new double[rows];
      for (int c = 0; c < margins.outputs(); c++) {
        int current = c;
        double[] own = margins.of().apply(c);
        margins.set(
            chosen, row -> wanted(output, margins, row) == current ? own[row] : chosen[row]);
        margins.set(
            sums,
            row ->
                own[row] > most[row]
                    ? sums[row] * Math.exp(most[row] - own[row]) + 1
                    : sums[row] + Math.exp(own[row] - most[row]));
        margins.set(most, row -> Math.max(most[row], own[row]));
      }
      // A model of one class is certain of it, by an infinite margin.
      return margins.set(
          chosen,
          row -> (chosen[row] == most[row] ? 1 : Math.exp(chosen[row] - most[row])) / sums[row]);
    }

    private static double wanted(Output output, Margins margins, int row) {
      return output == Output.LIKELIHOOD ? margins.labels()[row] : 1;
    }
  }
}
