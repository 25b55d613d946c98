package io.sparknccl.ml;

import io.sparknccl.CallMetrics;
import io.sparknccl.internal.ml.Estimators;
import io.sparknccl.internal.ml.Fit;
import io.sparknccl.internal.ml.RankParams;
import io.sparknccl.internal.ml.Recipe;
import io.sparknccl.internal.ml.Summaries;
import io.sparknccl.internal.ml.algorithms.Clustering;
import io.sparknccl.internal.ml.algorithms.KMeansTrainer;
import io.sparknccl.internal.ml.data.TrainingColumns;
import java.util.Optional;
import org.apache.spark.ml.clustering.KMeans;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.Identifiable$;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.StructType;

/**
 * MLlib's {@link KMeans}, trained in one stage. It has the same parameters and algorithms, and
 * returns Spark's own model. A seed gives other starting centres than in MLlib, but the same ones
 * on any number of ranks.
 */
@SuppressWarnings({"serial", "unchecked", "this-escape"}) // Scala's classes and generic bridges.
public final class CollectiveKMeans extends KMeans {
  private final RankParams ranks = new RankParams(this);

  public CollectiveKMeans() {
    this(Identifiable$.MODULE$.randomUID("collectiveKMeans"));
  }

  public CollectiveKMeans(String uid) {
    super(uid);

    // Spark derives the default from the name of the class.
    setDefault(seed(), new KMeans().getSeed());
  }

  /** Loads an estimator that {@code save} wrote. */
  public static CollectiveKMeans load(String path) {
    return Estimators.loaded(CollectiveKMeans.class, KMeans.load(path), path);
  }

  /** The number of ranks. The default, 0, follows {@code spark.nccl.ranks}. */
  public IntParam numRanks() {
    return ranks.numRanks();
  }

  public int getNumRanks() {
    return (Integer) getOrDefault(numRanks());
  }

  public CollectiveKMeans setNumRanks(int value) {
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

  public CollectiveKMeans setBackend(String value) {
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

  public CollectiveKMeans setPrecision(String value) {
    set(precision(), value);
    return this;
  }

  /** Where the time went in this instance's latest fit, if there was one. */
  public Optional<CallMetrics> lastMetrics() {
    return ranks.lastMetrics();
  }

  @Override
  public StructType transformSchema(StructType schema) {
    Estimators.refuseOthers(this, "k", "seed", "initMode", "initSteps", "distanceMeasure");
    StructType checked = super.transformSchema(Estimators.withVectors(schema, getFeaturesCol()));
    return schema.add(checked.apply(getPredictionCol()));
  }

  /** Takes vectors, or arrays of floats or doubles. */
  @Override
  public KMeansModel fit(Dataset<?> data) {
    return recipe(data).fit(data);
  }

  /** Fits a model for each map. Those that read the same columns share one upload of the rows. */
  @Override
  public scala.collection.Seq<KMeansModel> fit(
      Dataset<?> data, scala.collection.Seq<ParamMap> maps) {
    return Recipe.fitAll(data, maps, ranks, map -> copy(map).recipe(data));
  }

  /** The same, as Spark declares it on Scala 2.13. */
  public scala.collection.immutable.Seq<KMeansModel> fit(
      Dataset<?> data, scala.collection.immutable.Seq<ParamMap> maps) {
    return Recipe.fitAll(data, maps, ranks, map -> copy(map).recipe(data));
  }

  Recipe<Clustering, KMeansTrainer, KMeansModel> recipe(Dataset<?> data) {
    transformSchema(data.schema());
    KMeansTrainer trainer =
        new KMeansTrainer(
            getK(),
            getInitMode().equals("random") ? 0 : getInitSteps(),
            getSeed(),
            getMaxIter(),
            getTol(),
            getDistanceMeasure().equals("cosine"),
            getFeaturesCol());
    return new Recipe<>(
        "k-means",
        ranks,
        TrainingColumns.of(getFeaturesCol(), Estimators.weightColumn(this)),
        (features, classes) -> trainer,
        this::model,
        null,
        trainer.cosine());
  }

  private KMeansModel model(Fit<Clustering, KMeansTrainer> fit, Dataset<?> data) {

    double cost = fit.result().cost();
    int iterations = fit.result().iterations();
    org.apache.spark.mllib.linalg.Vector[] centres =
        fit.result().centres().stream()
            .map(org.apache.spark.mllib.linalg.DenseVector::new)
            .toArray(org.apache.spark.mllib.linalg.Vector[]::new);
    KMeansModel model =
        new KMeansModel(
            uid(),
            new org.apache.spark.mllib.clustering.KMeansModel(
                centres, getDistanceMeasure(), cost, iterations));
    copyValues(model, ParamMap.empty()).setParent(this);
    Summaries.attach(model, data, iterations, cost);
    return model;
  }

  /** For Spark itself, which from 4.1 estimates a model's size before the fit. */
  public long estimateModelSize(Dataset<?> data) {
    return Estimators.modelBytes(this, new KMeans(uid()), data);
  }

  @Override
  public CollectiveKMeans copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  // MLlib's setters, with a type that lets setNumRanks and setBackend follow them.

  @Override
  public CollectiveKMeans setFeaturesCol(String value) {
    super.setFeaturesCol(value);
    return this;
  }

  @Override
  public CollectiveKMeans setWeightCol(String value) {
    super.setWeightCol(value);
    return this;
  }

  @Override
  public CollectiveKMeans setPredictionCol(String value) {
    super.setPredictionCol(value);
    return this;
  }

  @Override
  public CollectiveKMeans setMaxIter(int value) {
    super.setMaxIter(value);
    return this;
  }

  @Override
  public CollectiveKMeans setTol(double value) {
    super.setTol(value);
    return this;
  }

  @Override
  public CollectiveKMeans setK(int value) {
    super.setK(value);
    return this;
  }

  @Override
  public CollectiveKMeans setSeed(long value) {
    super.setSeed(value);
    return this;
  }

  @Override
  public CollectiveKMeans setInitMode(String value) {
    super.setInitMode(value);
    return this;
  }

  @Override
  public CollectiveKMeans setInitSteps(int value) {
    super.setInitSteps(value);
    return this;
  }

  @Override
  public CollectiveKMeans setDistanceMeasure(String value) {
    super.setDistanceMeasure(value);
    return this;
  }

  @Override
  public CollectiveKMeans setSolver(String value) {
    super.setSolver(value);
    return this;
  }

  @Override
  public CollectiveKMeans setMaxBlockSizeInMB(double value) {
    super.setMaxBlockSizeInMB(value);
    return this;
  }
}
