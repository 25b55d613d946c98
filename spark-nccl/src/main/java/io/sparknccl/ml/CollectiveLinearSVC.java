package io.sparknccl.ml;

import io.sparknccl.CallMetrics;
import io.sparknccl.internal.ml.ClassifierSummary;
import io.sparknccl.internal.ml.Estimators;
import io.sparknccl.internal.ml.RankParams;
import io.sparknccl.internal.ml.Recipe;
import io.sparknccl.internal.ml.algorithms.HingeTrainer;
import io.sparknccl.internal.ml.algorithms.LinearSolution;
import io.sparknccl.internal.ml.algorithms.Penalty;
import io.sparknccl.internal.ml.data.LabelRule;
import io.sparknccl.internal.ml.data.TrainingColumns;
import io.sparknccl.internal.ml.optim.Optimizer;
import io.sparknccl.internal.ml.search.Predictor;
import java.util.Optional;
import org.apache.spark.ml.classification.LinearSVC;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.Identifiable$;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.StructType;

/**
 * MLlib's {@link LinearSVC}, trained in one stage. It has the same parameters and objective, and
 * returns Spark's own model.
 */
@SuppressWarnings({"serial", "unchecked", "this-escape"}) // Scala's classes and generic bridges.
public final class CollectiveLinearSVC extends LinearSVC {
  private final RankParams ranks = new RankParams(this);

  public CollectiveLinearSVC() {
    this(Identifiable$.MODULE$.randomUID("collectiveLinearSVC"));
  }

  public CollectiveLinearSVC(String uid) {
    super(uid);
  }

  /** Loads an estimator that {@code save} wrote. */
  public static CollectiveLinearSVC load(String path) {
    return Estimators.loaded(CollectiveLinearSVC.class, LinearSVC.load(path), path);
  }

  /** The number of ranks. The default, 0, follows {@code spark.nccl.ranks}. */
  public IntParam numRanks() {
    return ranks.numRanks();
  }

  public int getNumRanks() {
    return (Integer) getOrDefault(numRanks());
  }

  public CollectiveLinearSVC setNumRanks(int value) {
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

  public CollectiveLinearSVC setBackend(String value) {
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

  public CollectiveLinearSVC setPrecision(String value) {
    set(precision(), value);
    return this;
  }

  /** Where the time went in this instance's latest fit, if there was one. */
  public Optional<CallMetrics> lastMetrics() {
    return ranks.lastMetrics();
  }

  @Override
  public StructType transformSchema(StructType schema) {
    Estimators.refuseOthers(this, "rawPredictionCol", "threshold");
    return super.transformSchema(Estimators.withVectors(schema, getFeaturesCol()));
  }

  /** Takes vectors, or arrays of floats or doubles. The model itself takes only vectors. */
  @Override
  public LinearSVCModel fit(Dataset<?> data) {
    return recipe(data).fit(data);
  }

  /** Fits a model for each map. Those that read the same columns share one upload of the rows. */
  @Override
  public scala.collection.Seq<LinearSVCModel> fit(
      Dataset<?> data, scala.collection.Seq<ParamMap> maps) {
    return Recipe.fitAll(data, maps, ranks, map -> copy(map).recipe(data));
  }

  /** The same, as Spark declares it on Scala 2.13. */
  public scala.collection.immutable.Seq<LinearSVCModel> fit(
      Dataset<?> data, scala.collection.immutable.Seq<ParamMap> maps) {
    return Recipe.fitAll(data, maps, ranks, map -> copy(map).recipe(data));
  }

  Recipe<LinearSolution, HingeTrainer, LinearSVCModel> recipe(Dataset<?> data) {
    transformSchema(data.schema());
    int declared = Estimators.declaredClasses(data, getLabelCol());
    return new Recipe<>(
        "linear SVC",
        ranks,
        TrainingColumns.of(
            getFeaturesCol(), getLabelCol(), Estimators.weightColumn(this), LabelRule.Plain.BINARY),
        (features, seen) -> trainer(declared > 0 ? declared : seen),
        (fit, rows) -> model(fit.result(), rows),
        new Predictor.Classes(getThreshold(), null),
        false);
  }

  private LinearSVCModel model(LinearSolution solution, Dataset<?> data) {
    LinearSVCModel model =
        new LinearSVCModel(uid(), solution.slopes().compressed(), solution.intercept());
    copyValues(model, ParamMap.empty()).setParent(this);
    ClassifierSummary.attach(model, data, solution.history());
    return model;
  }

  private HingeTrainer trainer(int classes) {
    if (classes != 2) {
      throw new IllegalArgumentException(
          "Cannot fit: LinearSVC only supports binary classification, and column `%s` has %d %s."
              .formatted(getLabelCol(), classes, classes == 1 ? "class" : "classes"));
    }
    return new HingeTrainer(
        getFitIntercept(),
        new Penalty(getRegParam(), 0, getStandardization()),
        new Optimizer(getMaxIter(), getTol()));
  }

  /** For Spark itself, which from 4.1 estimates a model's size before the fit. */
  public long estimateModelSize(Dataset<?> data) {
    return Estimators.modelBytes(this, new LinearSVC(uid()), data);
  }

  @Override
  public CollectiveLinearSVC copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  // MLlib's setters, with a type that lets setNumRanks and setBackend follow them.

  @Override
  public CollectiveLinearSVC setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public CollectiveLinearSVC setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public CollectiveLinearSVC setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public CollectiveLinearSVC setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public CollectiveLinearSVC setRawPredictionCol(String value) {
    super.setRawPredictionCol(value);
    return this;
  }

  @Override
  public CollectiveLinearSVC setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public CollectiveLinearSVC setAggregationDepth(int value) {
    super.setAggregationDepth(value);
    return this;
  }

  @Override
  public CollectiveLinearSVC setTol(double value) {
    super.setTol(value);
    return this;
  }

  @Override
  public CollectiveLinearSVC setRegParam(double value) {
    super.setRegParam(value);
    return this;
  }

  @Override
  public CollectiveLinearSVC setThreshold(double value) {
    super.setThreshold(value);
    return this;
  }

  @Override
  public CollectiveLinearSVC setMaxBlockSizeInMB(double value) {
    super.setMaxBlockSizeInMB(value);
    return this;
  }

  @Override
  public CollectiveLinearSVC setFitIntercept(boolean value) {
    super.setFitIntercept(value);
    return this;
  }

  @Override
  public CollectiveLinearSVC setStandardization(boolean value) {
    super.setStandardization(value);
    return this;
  }
}
