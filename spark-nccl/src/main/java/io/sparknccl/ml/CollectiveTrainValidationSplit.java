package io.sparknccl.ml;

import io.sparknccl.CallMetrics;
import io.sparknccl.internal.ml.Tuning;
import io.sparknccl.internal.ml.data.Folds;
import java.util.List;
import java.util.Optional;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.tuning.TrainValidationSplit;
import org.apache.spark.ml.tuning.TrainValidationSplitModel;
import org.apache.spark.ml.util.Identifiable$;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.jspecify.annotations.Nullable;
import scala.Option;

/**
 * MLlib's {@link TrainValidationSplit} on one upload of the rows, where the ranks train the models
 * together and score them. It has the same parameters, and returns Spark's own model.
 *
 * <p>That takes one of this package's estimators, or a pipeline that ends in one, and Spark's
 * regression, binary or multiclass evaluator. Spark runs any other search, with a warning that says
 * why. Areas under curves are exact, as with {@code numBins = 0}. The seed gives another split than
 * Spark's.
 */
@SuppressWarnings({"serial", "unchecked"}) // Scala's classes and generic bridges.
public final class CollectiveTrainValidationSplit extends TrainValidationSplit {
  private transient volatile Tuning.@Nullable Scores latest;

  public CollectiveTrainValidationSplit() {
    this(Identifiable$.MODULE$.randomUID("collectiveTrainValidationSplit"));
  }

  public CollectiveTrainValidationSplit(String uid) {
    super(uid);
  }

  /** Loads a tuner that this class, or Spark's, has saved. */
  public static CollectiveTrainValidationSplit load(String path) {
    TrainValidationSplit saved = TrainValidationSplit.load(path);
    return saved.copyValues(new CollectiveTrainValidationSplit(saved.uid()), ParamMap.empty());
  }

  /** Saves it as Spark's own tuner, whose reader takes no other class. */
  @Override
  public MLWriter write() {
    return copyValues(new TrainValidationSplit(uid()), ParamMap.empty()).write();
  }

  /** Where the time went in the last upload of the latest search, unless Spark ran that. */
  public Optional<CallMetrics> lastMetrics() {
    return Optional.ofNullable(latest).map(Tuning.Scores::call);
  }

  @Override
  public TrainValidationSplitModel fit(Dataset<?> data) {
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
            new Folds(null, 2, getSeed(), Math.max(Double.MIN_VALUE, getTrainRatio())),
            Recipes::of);
    latest = choice.scores();
    TrainValidationSplitModel model =
        new TrainValidationSplitModel(uid(), choice.best(), choice.scores().means());
    Optional.ofNullable(choice.subModels())
        .ifPresent(all -> model.setSubModels(Option.apply(all[0])));
    return copyValues(model.setParent(this), ParamMap.empty());
  }

  @Override
  public CollectiveTrainValidationSplit copy(ParamMap extra) {
    return (CollectiveTrainValidationSplit) super.copy(extra);
  }

  // MLlib's setters, with this class's type.

  @Override
  public CollectiveTrainValidationSplit setEstimator(Estimator<?> value) {
    super.setEstimator(value);
    return this;
  }

  @Override
  public CollectiveTrainValidationSplit setEstimatorParamMaps(ParamMap[] value) {
    super.setEstimatorParamMaps(value);
    return this;
  }

  @Override
  public CollectiveTrainValidationSplit setEvaluator(Evaluator value) {
    super.setEvaluator(value);
    return this;
  }

  @Override
  public CollectiveTrainValidationSplit setSeed(long value) {
    super.setSeed(value);
    return this;
  }

  @Override
  public CollectiveTrainValidationSplit setParallelism(int value) {
    super.setParallelism(value);
    return this;
  }

  @Override
  public CollectiveTrainValidationSplit setCollectSubModels(boolean value) {
    super.setCollectSubModels(value);
    return this;
  }

  @Override
  public CollectiveTrainValidationSplit setTrainRatio(double value) {
    super.setTrainRatio(value);
    return this;
  }
}
