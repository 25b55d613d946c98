package io.sparknccl.internal.ml;

import io.sparknccl.internal.ml.algorithms.GlmStatistics;
import io.sparknccl.internal.ml.algorithms.GlmTrainer;
import java.util.List;
import java.util.Locale;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionModel;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionTrainingSummary;
import org.apache.spark.sql.Dataset;

/**
 * MLlib's training summary, with the sums that the ranks have made, so that reading them runs no
 * job.
 */
@SuppressWarnings("serial") // Scala's classes.
public final class GlmSummary extends GeneralizedLinearRegressionTrainingSummary {
  // A model may be serialised with its summary, and Kryo cannot write a record.
  private final long rows;
  private final double deviance;
  private final double nullDeviance;
  private final double pearson;
  private final double misfit;

  GlmSummary(Dataset<?> data, GeneralizedLinearRegressionModel model, GlmTrainer.Fitted fitted) {
    super(data, model, fitted.solution().variances(), fitted.iterations(), model.getSolver());
    GlmStatistics sums = fitted.statistics();
    this.rows = sums.rows();
    this.deviance = sums.deviance();
    this.nullDeviance = sums.nullDeviance();
    this.pearson = sums.pearson();
    this.misfit = sums.misfit();
  }

  @Override
  public long numInstances() {
    return rows;
  }

  @Override
  public double deviance() {
    return deviance;
  }

  @Override
  public double nullDeviance() {
    return nullDeviance;
  }

  @Override
  public double dispersion() {
    boolean fixed =
        List.of("binomial", "poisson").contains(model().getFamily().toLowerCase(Locale.ROOT));
    return fixed ? 1 : pearson / degreesOfFreedom();
  }

  @Override
  public double aic() {
    if (family().name().equals("tweedie")) {
      throw new UnsupportedOperationException("No AIC available for the tweedie family");
    }
    return misfit + 2.0 * rank();
  }
}
