package io.sparknccl.ml;

import io.sparknccl.CallMetrics;
import io.sparknccl.internal.ml.Estimators;
import io.sparknccl.internal.ml.Tuning;
import io.sparknccl.internal.ml.data.Folds;
import java.util.List;
import java.util.Optional;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.tuning.CrossValidator;
import org.apache.spark.ml.tuning.CrossValidatorModel;
import org.apache.spark.ml.util.Identifiable$;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.jspecify.annotations.Nullable;
import scala.Option;

/**
 * MLlib's {@link CrossValidator} on one upload of the rows, where the ranks train the models
 * together and score them. It has the same parameters, and returns Spark's own model.
 *
 * <p>That takes one of this package's estimators, or a pipeline that ends in one, and Spark's
 * regression, binary or multiclass evaluator. Spark runs any other search, with a warning that says
 * why. Areas under curves are exact, as with {@code numBins = 0}. Without {@code foldCol}, the seed
 * gives other folds than Spark's.
 */
@SuppressWarnings({"serial", "unchecked"}) // Scala's classes and generic bridges.
public final class CollectiveCrossValidator extends CrossValidator {
  private transient volatile Tuning.@Nullable Scores latest;

  public CollectiveCrossValidator() {
    this(Identifiable$.MODULE$.randomUID("collectiveCrossValidator"));
  }

  public CollectiveCrossValidator(String uid) {
    super(uid);
  }

  /** Loads a tuner that this class, or Spark's, has saved. */
  public static CollectiveCrossValidator load(String path) {
    CrossValidator saved = CrossValidator.load(path);
    return saved.copyValues(new CollectiveCrossValidator(saved.uid()), ParamMap.empty());
  }

  /** Saves it as Spark's own tuner, whose reader takes no other class. */
  @Override
  public MLWriter write() {
    return copyValues(new CrossValidator(uid()), ParamMap.empty()).write();
  }

  /** Where the time went in the last upload of the latest search, unless Spark ran that. */
  public Optional<CallMetrics> lastMetrics() {
    return Optional.ofNullable(latest).map(Tuning.Scores::call);
  }

  /**
   * For each fold of the latest search, each setting's metric. It is empty if Spark ran the search.
   */
  public double[][] lastFoldMetrics() {
    return Optional.ofNullable(latest).stream()
        .flatMap(scores -> scores.metrics().stream())
        .map(double[]::clone)
        .toArray(double[][]::new);
  }

  @Override
  public CrossValidatorModel fit(Dataset<?> data) {
    latest = null;
    Tuning.Request request =
        new Tuning.Request(
            getEstimator(),
            List.of(getEstimatorParamMaps()),
            getEvaluator(),
            getCollectSubModels());
    if (request.leftToSpark()) {
      return super.fit(data);
    }
    Tuning.Choice choice =
        Tuning.run(
            request,
            data,
            new Folds(Estimators.column(this, "foldCol"), getNumFolds(), getSeed(), 0),
            Recipes::of);
    latest = choice.scores();
    CrossValidatorModel model =
        new CrossValidatorModel(uid(), choice.best(), choice.scores().means());
    Optional.ofNullable(choice.subModels()).ifPresent(all -> model.setSubModels(Option.apply(all)));
    return copyValues(model.setParent(this), ParamMap.empty());
  }

  @Override
  public CollectiveCrossValidator copy(ParamMap extra) {
    return (CollectiveCrossValidator) super.copy(extra);
  }

  // MLlib's setters, with this class's type.

  @Override
  public CollectiveCrossValidator setEstimator(Estimator<?> value) {
    super.setEstimator(value);
    return this;
  }

  @Override
  public CollectiveCrossValidator setEstimatorParamMaps(ParamMap[] value) {
    super.setEstimatorParamMaps(value);
    return this;
  }

  @Override
  public CollectiveCrossValidator setEvaluator(Evaluator value) {
    super.setEvaluator(value);
    return this;
  }

  @Override
  public CollectiveCrossValidator setSeed(long value) {
    super.setSeed(value);
    return this;
  }

  @Override
  public CollectiveCrossValidator setParallelism(int value) {
    super.setParallelism(value);
    return this;
  }

  @Override
  public CollectiveCrossValidator setCollectSubModels(boolean value) {
    super.setCollectSubModels(value);
    return this;
  }

  @Override
  public CollectiveCrossValidator setNumFolds(int value) {
    super.setNumFolds(value);
    return this;
  }

  @Override
  public CollectiveCrossValidator setFoldCol(String value) {
    super.setFoldCol(value);
    return this;
  }
}
