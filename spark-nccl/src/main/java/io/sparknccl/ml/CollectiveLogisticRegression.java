package io.sparknccl.ml;

import io.sparknccl.CallMetrics;
import io.sparknccl.internal.ml.ClassifierSummary;
import io.sparknccl.internal.ml.Estimators;
import io.sparknccl.internal.ml.Fit;
import io.sparknccl.internal.ml.LogisticConstraints;
import io.sparknccl.internal.ml.RankParams;
import io.sparknccl.internal.ml.Recipe;
import io.sparknccl.internal.ml.algorithms.LinearSolution;
import io.sparknccl.internal.ml.algorithms.LogisticTrainer;
import io.sparknccl.internal.ml.algorithms.Penalty;
import io.sparknccl.internal.ml.data.LabelRule;
import io.sparknccl.internal.ml.data.TrainingColumns;
import io.sparknccl.internal.ml.optim.Optimizer;
import io.sparknccl.internal.ml.search.Predictor;
import java.util.Arrays;
import java.util.Locale;
import java.util.Optional;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.ml.linalg.Matrix;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.Identifiable$;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * MLlib's {@link LogisticRegression}, binomial and multinomial, trained in one stage. It has the
 * same parameters and objective, and returns Spark's own model.
 */
@SuppressWarnings({"serial", "unchecked", "this-escape"}) // Scala's classes and generic bridges.
public final class CollectiveLogisticRegression extends LogisticRegression {
  private static final Logger LOG = LoggerFactory.getLogger(CollectiveLogisticRegression.class);

  private final RankParams ranks = new RankParams(this);
  private @Nullable LogisticRegressionModel initialModel;

  public CollectiveLogisticRegression() {
    this(Identifiable$.MODULE$.randomUID("collectiveLogreg"));
  }

  public CollectiveLogisticRegression(String uid) {
    super(uid);
  }

  /** Loads an estimator that {@code save} wrote. */
  public static CollectiveLogisticRegression load(String path) {
    return Estimators.loaded(
        CollectiveLogisticRegression.class, LogisticRegression.load(path), path);
  }

  /** The number of ranks. The default, 0, follows {@code spark.nccl.ranks}. */
  public IntParam numRanks() {
    return ranks.numRanks();
  }

  public int getNumRanks() {
    return (Integer) getOrDefault(numRanks());
  }

  public CollectiveLogisticRegression setNumRanks(int value) {
    set(numRanks(), value);
    return this;
  }

  /**
   * {@code "nccl"} or {@code "tcp"}. The default, {@code "auto"}, follows {@code
   * spark.nccl.backend}.
   */
  public Param<String> backend() {
    return ranks.backend();
  }

  public String getBackend() {
    return getOrDefault(backend());
  }

  public CollectiveLogisticRegression setBackend(String value) {
    set(backend(), value);
    return this;
  }

  /**
   * {@code "float64"}, the default, or {@code "float32"} to store dense rows in half the memory.
   * Sums are in doubles either way.
   */
  public Param<String> precision() {
    return ranks.precision();
  }

  public String getPrecision() {
    return getOrDefault(precision());
  }

  public CollectiveLogisticRegression setPrecision(String value) {
    set(precision(), value);
    return this;
  }

  /** Where the time went in this instance's latest fit, if there was one. */
  public Optional<CallMetrics> lastMetrics() {
    return ranks.lastMetrics();
  }

  @Override
  public StructType transformSchema(StructType schema) {
    Estimators.refuseOthers(
        this,
        "probabilityCol",
        "rawPredictionCol",
        "elasticNetParam",
        "family",
        "threshold",
        "thresholds",
        "lowerBoundsOnCoefficients",
        "upperBoundsOnCoefficients",
        "lowerBoundsOnIntercepts",
        "upperBoundsOnIntercepts");
    return super.transformSchema(Estimators.withVectors(schema, getFeaturesCol()));
  }

  /** Takes vectors, or arrays of floats or doubles. The model itself takes only vectors. */
  @Override
  public LogisticRegressionModel fit(Dataset<?> data) {
    return recipe(data).fit(data);
  }

  /** Fits a model for each map. Those that read the same columns share one upload of the rows. */
  @Override
  public scala.collection.Seq<LogisticRegressionModel> fit(
      Dataset<?> data, scala.collection.Seq<ParamMap> maps) {
    return Recipe.fitAll(data, maps, ranks, map -> copy(map).recipe(data));
  }

  /** The same, as Spark declares it on Scala 2.13. */
  public scala.collection.immutable.Seq<LogisticRegressionModel> fit(
      Dataset<?> data, scala.collection.immutable.Seq<ParamMap> maps) {
    return Recipe.fitAll(data, maps, ranks, map -> copy(map).recipe(data));
  }

  Recipe<LinearSolution, LogisticTrainer, LogisticRegressionModel> recipe(Dataset<?> data) {
    transformSchema(data.schema());
    int declared = Estimators.declaredClasses(data, getLabelCol());
    // With more than two thresholds there is no lone margin to cut.
    double threshold =
        isDefined(thresholds()) && getThresholds().length != 2 ? 0.5 : getThreshold();
    return new Recipe<>(
        "logistic regression",
        ranks,
        TrainingColumns.of(
            getFeaturesCol(),
            getLabelCol(),
            Estimators.weightColumn(this),
            LabelRule.Plain.CLASSES),
        (features, classes) -> trainer(features, classes, declared),
        this::model,
        new Predictor.Classes(
            Math.log(threshold / (1 - threshold)),
            isDefined(thresholds()) ? getThresholds() : null),
        false);
  }

  private LogisticRegressionModel model(Fit<LinearSolution, LogisticTrainer> fit, Dataset<?> data) {
    if (initialModel != null && fit.trainer().initial() == null) {
      LOG.warn(
          "The initial model was ignored: its shape or its fitIntercept is not this fit's, or it is not finite.");
    }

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
    ClassifierSummary.attach(model, data, fit.result().history());
    return model;
  }

  /** Starts from that model's coefficients. As in MLlib, a copy of this estimator does not. */
  @Override
  public CollectiveLogisticRegression setInitialModel(LogisticRegressionModel model) {
    initialModel = model;
    return this;
  }

  private LogisticTrainer trainer(int features, int seen, int declared) {
    String family = getFamily().toLowerCase(Locale.ROOT);
    int classes = declared > 0 ? declared : seen;
    if (seen > classes || (family.equals("binomial") && classes > 2)) {
      throw new IllegalArgumentException(
          "Invalid label %d in column `%s`: %s."
              .formatted(
                  Math.max(seen, classes) - 1,
                  getLabelCol(),
                  seen > classes
                      ? "its metadata declares "
                          + classes
                          + " classes, which is less than the number of unique labels"
                      : "the binomial family takes 0 and 1. Binomial family only supports 1 or 2 outcome classes"));
    }
    if (isDefined(thresholds()) && getThresholds().length != classes) {
      throw new IllegalArgumentException(
          "Invalid thresholds: there are "
              + getThresholds().length
              + " for "
              + classes
              + " classes.");
    }
    boolean multinomial = family.equals("multinomial") || classes > 2;
    LogisticConstraints constraints =
        new LogisticConstraints(this, multinomial ? classes : 1, features);
    return new LogisticTrainer(
        classes,
        multinomial,
        getFitIntercept(),
        new Penalty(getRegParam(), getElasticNetParam(), getStandardization()),
        new Optimizer(getMaxIter(), getTol()),
        constraints.bounds(),
        initialModel == null ? null : constraints.start(initialModel));
  }

  /** For Spark itself, which from 4.1 estimates a model's size before the fit. */
  public long estimateModelSize(Dataset<?> data) {
    return Estimators.modelBytes(this, new LogisticRegression(uid()), data);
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

  @Override
  public CollectiveLogisticRegression setLowerBoundsOnCoefficients(Matrix value) {
    super.setLowerBoundsOnCoefficients(value);
    return this;
  }

  @Override
  public CollectiveLogisticRegression setUpperBoundsOnCoefficients(Matrix value) {
    super.setUpperBoundsOnCoefficients(value);
    return this;
  }

  @Override
  public CollectiveLogisticRegression setLowerBoundsOnIntercepts(Vector value) {
    super.setLowerBoundsOnIntercepts(value);
    return this;
  }

  @Override
  public CollectiveLogisticRegression setUpperBoundsOnIntercepts(Vector value) {
    super.setUpperBoundsOnIntercepts(value);
    return this;
  }

  @Override
  public CollectiveLogisticRegression setMaxBlockSizeInMB(double value) {
    super.setMaxBlockSizeInMB(value);
    return this;
  }

  @Override
  public CollectiveLogisticRegression setAggregationDepth(int value) {
    super.setAggregationDepth(value);
    return this;
  }
}
