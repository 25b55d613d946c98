package io.sparknccl.ml;

import io.sparknccl.CallMetrics;
import io.sparknccl.internal.ml.Estimators;
import io.sparknccl.internal.ml.Fit;
import io.sparknccl.internal.ml.Summaries;
import io.sparknccl.internal.ml.algorithms.LinearSolution;
import io.sparknccl.internal.ml.algorithms.LogisticTrainer;
import io.sparknccl.internal.ml.algorithms.Penalty;
import io.sparknccl.internal.ml.data.TrainingColumns;
import io.sparknccl.internal.ml.optim.Optimizer;
import java.util.Arrays;
import java.util.Locale;
import java.util.Optional;
import org.apache.spark.ml.attribute.Attribute;
import org.apache.spark.ml.attribute.BinaryAttribute;
import org.apache.spark.ml.attribute.NominalAttribute;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.Identifiable$;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * MLlib's {@link LogisticRegression}, binomial and multinomial, trained in one barrier stage. It
 * has the same parameters and objective, and returns Spark's own model. Bounds, an initial model,
 * {@code aggregationDepth} and {@code maxBlockSizeInMB} are refused.
 */
@SuppressWarnings({"serial", "unchecked", "this-escape"}) // Scala's classes and generic bridges.
public final class CollectiveLogisticRegression extends LogisticRegression {
  private final IntParam numRanks = Estimators.numRanks(uid());
  private final Param<String> backend = Estimators.backend(uid());
  private transient volatile @Nullable CallMetrics lastMetrics;

  public CollectiveLogisticRegression() {
    this(Identifiable$.MODULE$.randomUID("collectiveLogreg"));
  }

  public CollectiveLogisticRegression(String uid) {
    super(uid);
    setDefault(numRanks, 0);
    setDefault(backend, Estimators.AUTO);
  }

  /** Loads an estimator that {@code save} wrote. */
  public static CollectiveLogisticRegression load(String path) {
    if (LogisticRegression.load(path) instanceof CollectiveLogisticRegression own) {
      return own;
    }
    throw new IllegalArgumentException(
        "Cannot load " + path + ": it holds MLlib's own LogisticRegression.");
  }

  /** The number of ranks. The default, 0, follows {@code spark.nccl.ranks}. */
  public IntParam numRanks() {
    return numRanks;
  }

  public int getNumRanks() {
    return (Integer) getOrDefault(numRanks);
  }

  public CollectiveLogisticRegression setNumRanks(int value) {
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

  public CollectiveLogisticRegression setBackend(String value) {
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
        "probabilityCol",
        "rawPredictionCol",
        "regParam",
        "elasticNetParam",
        "fitIntercept",
        "standardization",
        "family",
        "threshold",
        "thresholds");
    return super.transformSchema(Estimators.withVectors(schema, getFeaturesCol()));
  }

  /** Takes vectors, or arrays of floats or doubles. The model itself takes only vectors. */
  @Override
  public LogisticRegressionModel fit(Dataset<?> data) {
    transformSchema(data.schema());
    int declared = declaredClasses(data.select(getLabelCol()).schema().fields()[0]);
    Fit<LinearSolution, LogisticTrainer> fit =
        Fit.run(
            "logistic regression",
            data,
            new TrainingColumns(
                getFeaturesCol(), getLabelCol(), Estimators.weightColumn(this), true),
            Estimators.overrides(getNumRanks(), getBackend()),
            (features, classes) -> trainer(classes, declared));
    lastMetrics = fit.metrics();
    int outputs = fit.trainer().outputs();
    double[] all = fit.result().coefficients();
    int intercepts = outputs * fit.features();
    LogisticRegressionModel model =
        new LogisticRegressionModel(
            uid(),
            new DenseMatrix(outputs, fit.features(), Arrays.copyOf(all, intercepts))
                .toDenseRowMajor()
                .compressed(),
            Vectors.dense(Arrays.copyOfRange(all, intercepts, all.length)).compressed(),
            fit.trainer().classes(),
            fit.trainer().multinomial());
    copyValues(model, ParamMap.empty()).setParent(this);
    Summaries.attach(model, data, fit.result().history());
    return model;
  }

  /** Always throws: a fit starts from the labels' distribution. */
  @Override
  public CollectiveLogisticRegression setInitialModel(LogisticRegressionModel model) {
    throw Estimators.unsupported(this, "initialModel");
  }

  private LogisticTrainer trainer(int seen, int declared) {
    String family = getFamily().toLowerCase(Locale.ROOT);
    int classes = declared > 0 ? declared : seen;
    if (seen > classes || (family.equals("binomial") && classes > 2)) {
      throw new IllegalArgumentException(
          "Invalid label %d in column `%s`: %s."
              .formatted(
                  Math.max(seen, classes) - 1,
                  getLabelCol(),
                  seen > classes
                      ? "its metadata declares " + classes + " classes"
                      : "the binomial family takes 0 and 1"));
    }
    if (isDefined(thresholds()) && getThresholds().length != classes) {
      throw new IllegalArgumentException(
          "Invalid thresholds: there are "
              + getThresholds().length
              + " for "
              + classes
              + " classes.");
    }
    return new LogisticTrainer(
        classes,
        family.equals("multinomial") || classes > 2,
        getFitIntercept(),
        new Penalty(getRegParam(), getElasticNetParam(), getStandardization()),
        new Optimizer(getMaxIter(), getTol()));
  }

  /** Returns the number of classes in the column's metadata, or 0. */
  private static int declaredClasses(StructField label) {
    Attribute attribute = Attribute.fromStructField(label);
    if (attribute instanceof NominalAttribute nominal && nominal.getNumValues().isDefined()) {
      return (Integer) nominal.getNumValues().get();
    }
    return attribute instanceof BinaryAttribute ? 2 : 0;
  }

  @Override
  public CollectiveLogisticRegression copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  // MLlib's setters, with a type that lets setNumRanks and setBackend follow them.

  @Override
  public CollectiveLogisticRegression setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public CollectiveLogisticRegression setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public CollectiveLogisticRegression setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public CollectiveLogisticRegression setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public CollectiveLogisticRegression setTol(double value) {
    super.setTol(value);
    return this;
  }

  @Override
  public CollectiveLogisticRegression setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public CollectiveLogisticRegression setRegParam(double value) {
    super.setRegParam(value);
    return this;
  }

  @Override
  public CollectiveLogisticRegression setElasticNetParam(double value) {
    super.setElasticNetParam(value);
    return this;
  }

  @Override
  public CollectiveLogisticRegression setFitIntercept(boolean value) {
    super.setFitIntercept(value);
    return this;
  }

  @Override
  public CollectiveLogisticRegression setStandardization(boolean value) {
    super.setStandardization(value);
    return this;
  }

  @Override
  public CollectiveLogisticRegression setFamily(String value) {
    super.setFamily(value);
    return this;
  }

  @Override
  public CollectiveLogisticRegression setThreshold(double value) {
    super.setThreshold(value);
    return this;
  }

  @Override
  public CollectiveLogisticRegression setThresholds(double[] value) {
    super.setThresholds(value);
    return this;
  }

  @Override
  public CollectiveLogisticRegression setProbabilityCol(String value) {
    super.setProbabilityCol(value);
    return this;
  }

  @Override
  public CollectiveLogisticRegression setRawPredictionCol(String value) {
    super.setRawPredictionCol(value);
    return this;
  }
}
