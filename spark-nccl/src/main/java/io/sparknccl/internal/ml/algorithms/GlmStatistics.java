package io.sparknccl.internal.ml.algorithms;

import org.apache.commons.math3.special.Gamma;
import org.apache.spark.ml.regression.GeneralizedLinearRegression.Family;
import org.apache.spark.ml.regression.GeneralizedLinearRegression.FamilyAndLink;

/**
 * The sums behind the summary of a generalised linear model, as MLlib defines them.
 *
 * @param pearson the sum of the squared Pearson residuals
 * @param misfit the AIC without its term for the number of coefficients; 0 for a family that has
 *     none
 */
public record GlmStatistics(
    long rows, double deviance, double nullDeviance, double pearson, double misfit) {
  /** Every rank calls it, with the margins of the fitted model. */
  static GlmStatistics of(FamilyAndLink model, Responses data, double nullIntercept) {
    Family family = model.family();
    double[] sums =
        data.sum(
            5,
            (row, own) -> {
              double y = data.labels[row];
              double w = data.weights[row];
              double mean = model.fitted(data.margins[row] + data.offset(row));
              own[0]++;
              own[1] += w;
              own[2] += family.deviance(y, mean, w);
              own[3] +=
                  family.deviance(y, model.link().unlink(nullIntercept + data.offset(row)), w);
              own[4] += (y - mean) * (y - mean) * w / family.variance(mean);
            });
    double rows = sums[0];
    double deviance = sums[2];
    String name = family.name();
    double likelihood =
        data.sum(
                1,
                (row, own) ->
                    own[0] +=
                        logLikelihood(
                            name,
                            data.labels[row],
                            model.fitted(data.margins[row] + data.offset(row)),
                            data.weights[row],
                            deviance / sums[1]))[0];
    double more =
        switch (name) {
          case "gaussian" -> rows * (Math.log(2 * Math.PI * deviance / rows) + 1) + 2;
          case "gamma" -> 2;
          default -> 0;
        };
    return new GlmStatistics((long) rows, deviance, sums[3], sums[4], more - 2 * likelihood);
  }

  static GlmStatistics read(double[] array) {
    return new GlmStatistics((long) array[0], array[1], array[2], array[3], array[4]);
  }

  double[] toArray() {
    return new double[] {(double) rows, deviance, nullDeviance, pearson, misfit};
  }

  /**
   * Of one row, without what follows from the deviance. Counts are rounded as MLlib rounds them.
   */
  private static double logLikelihood(
      String family, double y, double mean, double weight, double dispersion) {
    return switch (family) {
      case "gaussian" -> Math.log(weight) / 2;
      case "poisson" ->
          weight * (Math.floor(y) * Math.log(mean) - mean - logFactorial(Math.floor(y)));
      case "binomial" -> {
        double trials = (double) Math.round(weight);
        double hits = (double) Math.round(y * weight);
        double orders = logFactorial(trials) - logFactorial(hits) - logFactorial(trials - hits);
        yield orders + hits * Math.log(mean) + (trials - hits) * Math.log1p(-mean);
      }
      case "gamma" -> {
        double shape = 1 / dispersion;
        double scaled = y * shape / mean;
        yield weight * (shape * Math.log(scaled) - scaled - Math.log(y) - Gamma.logGamma(shape));
      }
      default -> 0;
    };
  }

  private static double logFactorial(double count) {
    return count == 0 || count == 1 ? 0 : Gamma.logGamma(count + 1);
  }
}
