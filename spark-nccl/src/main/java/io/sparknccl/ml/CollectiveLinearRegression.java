package io.sparknccl.ml;

import io.sparknccl.CallMetrics;
import io.sparknccl.internal.ml.Estimators;
import io.sparknccl.internal.ml.Fit;
import io.sparknccl.internal.ml.Summaries;
import io.sparknccl.internal.ml.algorithms.LinearSolution;
import io.sparknccl.internal.ml.algorithms.LinearTrainer;
import io.sparknccl.internal.ml.algorithms.Penalty;
import io.sparknccl.internal.ml.data.TrainingColumns;
import io.sparknccl.internal.ml.optim.Optimizer;
import java.util.Arrays;
import java.util.Optional;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.util.Identifiable$;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * MLlib's {@link LinearRegression} with squared error, trained in one barrier stage. It has the
 * same parameters, objective and choice of solver, and returns Spark's own model. The Huber loss,
 * {@code aggregationDepth} and {@code maxBlockSizeInMB} are refused.
 */
@SuppressWarnings({"serial", "unchecked", "this-escape"}) // Scala's classes and generic bridges.
public final class CollectiveLinearRegression extends LinearRegression {
  private final IntParam numRanks = Estimators.numRanks(uid());
  private final Param<String> backend = Estimators.backend(uid());
  private transient volatile @Nullable CallMetrics lastMetrics;

  public CollectiveLinearRegression() {
    this(Identifiable$.MODULE$.randomUID("collectiveLinReg"));
  }

  public CollectiveLinearRegression(String uid) {
    super(uid);
    setDefault(numRanks, 0);
    setDefault(backend, Estimators.AUTO);
  }

  /** Loads an estimator that {@code save} wrote. */
  public static CollectiveLinearRegression load(String path) {
    if (LinearRegression.load(path) instanceof CollectiveLinearRegression own) {
      return own;
    }
    throw new IllegalArgumentException(
        "Cannot load " + path + ": it holds MLlib's own LinearRegression.");
  }

  /** The number of ranks. The default, 0, follows {@code spark.nccl.ranks}. */
  public IntParam numRanks() {
    return numRanks;
  }

  public int getNumRanks() {
    return (Integer) getOrDefault(numRanks);
  }

  public CollectiveLinearRegression setNumRanks(int value) {
    set(numRanks, value);
    return this;
  }

  /**
   * {@code "nccl"} or {@code "tcp"}. The default, {@code "auto"}, follows {@code
   * spark.nccl.backend}.
   */
  public Param<String> backend() {
    return backend;
  }

  public String getBackend() {
    return getOrDefault(backend);
  }

  public CollectiveLinearRegression setBackend(String value) {
    set(backend, value);
    return this;
  }

  /** Where the time went in this instance's latest fit, if there was one. */
  public Optional<CallMetrics> lastMetrics() {
    return Optional.ofNullable(lastMetrics);
  }

  @Override
  public StructType transformSchema(StructType schema) {
    Estimators.refuseOthers(
        this,
        "labelCol",
        "regParam",
        "elasticNetParam",
        "fitIntercept",
        "standardization",
        "solver");
    return super.transformSchema(Estimators.withVectors(schema, getFeaturesCol()));
  }

  /** Takes vectors, or arrays of floats or doubles. The model itself takes only vectors. */
  @Override
  public LinearRegressionModel fit(Dataset<?> data) {
    transformSchema(data.schema());
    Fit<LinearSolution, LinearTrainer> fit =
        Fit.run(
            "linear regression",
            data,
            new TrainingColumns(
                getFeaturesCol(), getLabelCol(), Estimators.weightColumn(this), false),
            Estimators.overrides(getNumRanks(), getBackend()),
            (features, classes) -> trainer(features));
    lastMetrics = fit.metrics();
    if (!fit.result().exists()) {
      throw new IllegalArgumentException(
          "Cannot regularise: column `"
              + getLabelCol()
              + "` is constant. Set fitIntercept to true, or regParam to 0.");
    }
    double[] all = fit.result().coefficients();
    double[] slopes = Arrays.copyOf(all, fit.features());
    LinearRegressionModel model =
        new LinearRegressionModel(uid(), Vectors.dense(slopes).compressed(), all[slopes.length]);
    copyValues(model, ParamMap.empty()).setParent(this);
    Summaries.attach(
        model,
        data,
        fit.result().history(),
        fit.result().variances(),
        getFitIntercept() ? all : slopes);
    return model;
  }

  private LinearTrainer trainer(int features) {
    int most = LinearRegression.MAX_FEATURES_FOR_NORMAL_SOLVER();
    if (getSolver().equals("normal") && features > most) {
      throw new IllegalArgumentException(
          "Cannot use solver = normal on "
              + features
              + " features: it takes at most "
              + most
              + ". Use l-bfgs.");
    }
    return new LinearTrainer(
        features,
        !getSolver().equals("l-bfgs") && features <= most,
        getFitIntercept(),
        new Penalty(getRegParam(), getElasticNetParam(), getStandardization()),
        new Optimizer(getMaxIter(), getTol()));
  }

  @Override
  public CollectiveLinearRegression copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  // MLlib's setters, with a type that lets setNumRanks and setBackend follow them.

  @Override
  public CollectiveLinearRegression setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public CollectiveLinearRegression setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public CollectiveLinearRegression setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public CollectiveLinearRegression setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public CollectiveLinearRegression setTol(double value) {
    super.setTol(value);
    return this;
  }

  @Override
  public CollectiveLinearRegression setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public CollectiveLinearRegression setRegParam(double value) {
    super.setRegParam(value);
    return this;
  }

  @Override
  public CollectiveLinearRegression setElasticNetParam(double value) {
    super.setElasticNetParam(value);
    return this;
  }

  @Override
  public CollectiveLinearRegression setFitIntercept(boolean value) {
    super.setFitIntercept(value);
    return this;
  }

  @Override
  public CollectiveLinearRegression setStandardization(boolean value) {
    super.setStandardization(value);
    return this;
  }

  @Override
  public CollectiveLinearRegression setSolver(String value) {
    super.setSolver(value);
    return this;
  }
}
