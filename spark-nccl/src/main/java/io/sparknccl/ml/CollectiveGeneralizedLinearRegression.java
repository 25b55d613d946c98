package io.sparknccl.ml;

import io.sparknccl.CallMetrics;
import io.sparknccl.internal.ml.Estimators;
import io.sparknccl.internal.ml.RankParams;
import io.sparknccl.internal.ml.Recipe;
import io.sparknccl.internal.ml.Summaries;
import io.sparknccl.internal.ml.algorithms.GlmTrainer;
import io.sparknccl.internal.ml.data.TrainingColumns;
import io.sparknccl.internal.ml.optim.Optimizer;
import io.sparknccl.internal.ml.search.Predictor;
import java.util.Optional;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.GeneralizedLinearRegression;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionModel;
import org.apache.spark.ml.util.Identifiable$;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.StructType;

/**
 * MLlib's {@link GeneralizedLinearRegression}, trained in one stage. It has the same families,
 * links and parameters, and returns Spark's own model. The ranks compute the summary's statistics
 * during the fit.
 */
@SuppressWarnings({"serial", "unchecked", "this-escape"}) // Scala's classes and generic bridges.
public final class CollectiveGeneralizedLinearRegression extends GeneralizedLinearRegression {
  private final RankParams ranks = new RankParams(this);

  public CollectiveGeneralizedLinearRegression() {
    this(Identifiable$.MODULE$.randomUID("collectiveGlm"));
  }

  public CollectiveGeneralizedLinearRegression(String uid) {
    super(uid);
  }

  /** Loads an estimator that {@code save} wrote. */
  public static CollectiveGeneralizedLinearRegression load(String path) {
    return Estimators.loaded(
        CollectiveGeneralizedLinearRegression.class, GeneralizedLinearRegression.load(path), path);
  }

  /** The number of ranks. The default, 0, follows {@code spark.nccl.ranks}. */
  public IntParam numRanks() {
    return ranks.numRanks();
  }

  public int getNumRanks() {
    return (Integer) getOrDefault(numRanks());
  }

  public CollectiveGeneralizedLinearRegression setNumRanks(int value) {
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

  public CollectiveGeneralizedLinearRegression setBackend(String value) {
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

  public CollectiveGeneralizedLinearRegression setPrecision(String value) {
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
        this, "family", "link", "variancePower", "linkPower", "offsetCol", "linkPredictionCol");
    return super.transformSchema(Estimators.withVectors(schema, getFeaturesCol()));
  }

  /** Takes vectors, or arrays of floats or doubles. The model itself takes only vectors. */
  @Override
  public GeneralizedLinearRegressionModel fit(Dataset<?> data) {
    return recipe(data).fit(data);
  }

  /** Fits a model for each map. Those that read the same columns share one upload of the rows. */
  @Override
  public scala.collection.Seq<GeneralizedLinearRegressionModel> fit(
      Dataset<?> data, scala.collection.Seq<ParamMap> maps) {
    return Recipe.fitAll(data, maps, ranks, map -> copy(map).recipe(data));
  }

  /** The same, as Spark declares it on Scala 2.13. */
  public scala.collection.immutable.Seq<GeneralizedLinearRegressionModel> fit(
      Dataset<?> data, scala.collection.immutable.Seq<ParamMap> maps) {
    return Recipe.fitAll(data, maps, ranks, map -> copy(map).recipe(data));
  }

  Recipe<GlmTrainer.Fitted, GlmTrainer, GeneralizedLinearRegressionModel> recipe(Dataset<?> data) {
    transformSchema(data.schema());
    FamilyAndLink family = GlmTrainer.familyOf(this);
    TrainingColumns columns =
        new TrainingColumns(
            getFeaturesCol(),
            getLabelCol(),
            Estimators.weightColumn(this),
            Estimators.column(this, "offsetCol"),
            new GlmTrainer.Labels(family),
            true,
            Double.BYTES,
            null);
    return new Recipe<>(
        "generalised linear regression",
        ranks,
        columns,
        (features, classes) -> trainer(features, family, columns),
        (fit, rows) -> model(fit.result(), rows),
        new Predictor.Regression(family),
        false);
  }

  private GeneralizedLinearRegressionModel model(GlmTrainer.Fitted fitted, Dataset<?> data) {
    GeneralizedLinearRegressionModel model =
        new GeneralizedLinearRegressionModel(
            uid(), fitted.solution().slopes(), fitted.solution().intercept());
    copyValues(model, ParamMap.empty()).setParent(this);
    Summaries.attach(model, data, fitted);
    return model;
  }

  private GlmTrainer trainer(int features, FamilyAndLink family, TrainingColumns columns) {
    Estimators.checkNormal(features, "GeneralizedLinearRegression", "Select fewer.");
    if (features == 0 && !getFitIntercept()) {
      throw new IllegalArgumentException(
          "Cannot fit: column `"
              + getFeaturesCol()
              + "` has 0 features, and so fitIntercept must be set to true.");
    }
    return new GlmTrainer(
        features,
        family,
        getFitIntercept(),
        getRegParam(),
        new Optimizer(getMaxIter(), getTol()),
        columns);
  }

  /** For Spark itself, which from 4.1 estimates a model's size before the fit. */
  public long estimateModelSize(Dataset<?> data) {
    return Estimators.modelBytes(this, new GeneralizedLinearRegression(uid()), data);
  }

  @Override
  public CollectiveGeneralizedLinearRegression copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  // MLlib's setters, with a type that lets setNumRanks and setBackend follow them.

  @Override
  public CollectiveGeneralizedLinearRegression setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public CollectiveGeneralizedLinearRegression setLabelCol(String value) {
    super.setLabelCol(value);
    return this;
  }

  @Override
  public CollectiveGeneralizedLinearRegression setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public CollectiveGeneralizedLinearRegression setOffsetCol(String value) {
    super.setOffsetCol(value);
    return this;
  }

  @Override
  public CollectiveGeneralizedLinearRegression setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public CollectiveGeneralizedLinearRegression setLinkPredictionCol(String value) {
    super.setLinkPredictionCol(value);
    return this;
  }

  @Override
  public CollectiveGeneralizedLinearRegression setFamily(String value) {
    super.setFamily(value);
    return this;
  }

  @Override
  public CollectiveGeneralizedLinearRegression setLink(String value) {
    super.setLink(value);
    return this;
  }

  @Override
  public CollectiveGeneralizedLinearRegression setSolver(String value) {
    super.setSolver(value);
    return this;
  }

  @Override
  public CollectiveGeneralizedLinearRegression setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public CollectiveGeneralizedLinearRegression setAggregationDepth(int value) {
    super.setAggregationDepth(value);
    return this;
  }

  @Override
  public CollectiveGeneralizedLinearRegression setTol(double value) {
    super.setTol(value);
    return this;
  }

  @Override
  public CollectiveGeneralizedLinearRegression setRegParam(double value) {
    super.setRegParam(value);
    return this;
  }

  @Override
  public CollectiveGeneralizedLinearRegression setVariancePower(double value) {
    super.setVariancePower(value);
    return this;
  }

  @Override
  public CollectiveGeneralizedLinearRegression setLinkPower(double value) {
    super.setLinkPower(value);
    return this;
  }

  @Override
  public CollectiveGeneralizedLinearRegression setFitIntercept(boolean value) {
    super.setFitIntercept(value);
    return this;
  }
}
