package io.sparknccl.internal.ml.algorithms;

import java.util.List;

/**
 * A linear model.
 *
 * @param coefficients laid out as in {@link Samples}, so the intercepts are last
 * @param history of the objective
 * @param variances the diagonal from which standard errors come, or a lone 0 for none
 */
@SuppressWarnings("ArrayRecordComponent") // Solutions are never compared.
public record LinearSolution(double[] coefficients, double[] history, double[] variances)
    implements Trainer.Result {
  /** For a problem that has no solution. */
  static final LinearSolution NONE = new LinearSolution(new double[0]);

  LinearSolution(double[] coefficients, double[] history) {
    this(coefficients, history, new double[1]);
  }

  /** For a model that took no iteration. */
  LinearSolution(double[] coefficients) {
    this(coefficients, new double[1]);
  }

  static LinearSolution read(List<double[]> arrays) {
    return new LinearSolution(arrays.get(0), arrays.get(1), arrays.get(2));
  }

  public boolean exists() {
    return coefficients.length > 0;
  }

  @Override
  public List<double[]> arrays() {
    return List.of(coefficients, history, variances);
  }
}
