package io.sparknccl.ml;

import io.sparknccl.CallMetrics;
import io.sparknccl.internal.ml.Estimators;
import io.sparknccl.internal.ml.Fit;
import io.sparknccl.internal.ml.RankParams;
import io.sparknccl.internal.ml.Recipe;
import io.sparknccl.internal.ml.algorithms.Eigenpairs;
import io.sparknccl.internal.ml.algorithms.PcaTrainer;
import io.sparknccl.internal.ml.data.TrainingColumns;
import java.util.Arrays;
import java.util.Optional;
import org.apache.spark.ml.feature.PCA;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.ml.linalg.DenseVector;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.util.Identifiable$;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.StructType;

/**
 * MLlib's {@link PCA}, trained in one stage. It returns Spark's own model, whose components are
 * MLlib's up to their signs.
 */
@SuppressWarnings({"serial", "unchecked", "this-escape"}) // Scala's classes and generic bridges.
public final class CollectivePCA extends PCA {
  private final RankParams ranks = new RankParams(this);

  public CollectivePCA() {
    this(Identifiable$.MODULE$.randomUID("collectivePca"));
  }

  public CollectivePCA(String uid) {
    super(uid);
  }

  /** Loads an estimator that {@code save} wrote. */
  public static CollectivePCA load(String path) {
    return Estimators.loaded(CollectivePCA.class, PCA.load(path), path);
  }

  /** The number of ranks. The default, 0, follows {@code spark.nccl.ranks}. */
  public IntParam numRanks() {
    return ranks.numRanks();
  }

  public int getNumRanks() {
    return (Integer) getOrDefault(numRanks());
  }

  public CollectivePCA setNumRanks(int value) {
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

  public CollectivePCA setBackend(String value) {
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

  public CollectivePCA setPrecision(String value) {
    set(precision(), value);
    return this;
  }

  /** Where the time went in this instance's latest fit, if there was one. */
  public Optional<CallMetrics> lastMetrics() {
    return ranks.lastMetrics();
  }

  @Override
  public StructType transformSchema(StructType schema) {
    Estimators.refuseOthers(this, "inputCol", "outputCol", "k");
    return super.transformSchema(Estimators.withVectors(schema, getInputCol()));
  }

  /** Takes vectors, or arrays of floats or doubles. The model itself takes only vectors. */
  @Override
  public PCAModel fit(Dataset<?> data) {
    return recipe(data).fit(data);
  }

  /** Fits a model for each map. Those that read the same columns share one upload of the rows. */
  @Override
  public scala.collection.Seq<PCAModel> fit(Dataset<?> data, scala.collection.Seq<ParamMap> maps) {
    return Recipe.fitAll(data, maps, ranks, map -> copy(map).recipe(data));
  }

  /** The same, as Spark declares it on Scala 2.13. */
  public scala.collection.immutable.Seq<PCAModel> fit(
      Dataset<?> data, scala.collection.immutable.Seq<ParamMap> maps) {
    return Recipe.fitAll(data, maps, ranks, map -> copy(map).recipe(data));
  }

  Recipe<Eigenpairs, PcaTrainer, PCAModel> recipe(Dataset<?> data) {
    transformSchema(data.schema());
    return new Recipe<>(
        "PCA",
        ranks,
        TrainingColumns.of(getInputCol(), null),
        (features, classes) -> trainer(features),
        (fit, rows) -> model(fit),
        null,
        false);
  }

  private PCAModel model(Fit<Eigenpairs, PcaTrainer> fit) {
    double[] components = fit.result().vectors().stream().flatMapToDouble(Arrays::stream).toArray();
    PCAModel model =
        new PCAModel(
            uid(),
            new DenseMatrix(fit.features(), getK(), components),
            new DenseVector(fit.result().values()));
    return copyValues(model, ParamMap.empty()).setParent(this);
  }

  private PcaTrainer trainer(int features) {
    if (features < getK()) {
      throw new IllegalArgumentException(
          "Cannot fit column `%s`: source vector size %d must be no less than k=%d."
              .formatted(getInputCol(), features, getK()));
    }
    return new PcaTrainer(features, getK());
  }

  /** For Spark itself, which from 4.1 estimates a model's size before the fit. */
  public long estimateModelSize(Dataset<?> data) {
    return Estimators.modelBytes(this, new PCA(uid()), data);
  }

  @Override
  public CollectivePCA copy(ParamMap extra) {
    return defaultCopy(extra);
  }

  // MLlib's setters, with a type that lets setNumRanks and setBackend follow them.

  @Override
  public CollectivePCA setInputCol(String value) {
    super.setInputCol(value);
    return this;
  }

  @Override
  public CollectivePCA setOutputCol(String value) {
    super.setOutputCol(value);
    return this;
  }

  @Override
  public CollectivePCA setK(int value) {
    super.setK(value);
    return this;
  }
}
