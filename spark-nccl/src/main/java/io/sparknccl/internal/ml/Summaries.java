package io.sparknccl.internal.ml;

import io.sparknccl.internal.ml.algorithms.GlmTrainer;
import io.sparknccl.internal.stage.storage.Jobs;
import java.util.Objects;
import java.util.UUID;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.PredictionModel;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.clustering.KMeansSummary;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.StructField;
import scala.Option;

/** Gives models those training summaries that read no rows until they are asked. */
public final class Summaries {
  private Summaries() {}

  public static void attach(
      GeneralizedLinearRegressionModel model, Dataset<?> data, GlmTrainer.Fitted fitted) {
    model.setSummary(Option.apply(new GlmSummary(rows(model, data), model, fitted)));
  }

  public static void attach(KMeansModel model, Dataset<?> data, int iterations, double cost) {
    model.setSummary(
        Option.apply(
            new KMeansSummary(
                model.transform(Estimators.withVectors(data, model.getFeaturesCol())),
                model.getPredictionCol(),
                model.getFeaturesCol(),
                model.getK(),
                iterations,
                cost)));
  }

  /** Returns the rows as MLlib's predictors take them: vectors, with doubles for the numbers. */
  static Dataset<?> rows(PredictionModel<?, ?> model, Dataset<?> data) {
    Dataset<?> rows = Estimators.withVectors(data, model.getFeaturesCol());
    for (StructField field : data.schema().fields()) {
      if (!(field.dataType() instanceof DoubleType)
          && Stream.of(model.getLabelCol(), Estimators.weightColumn(model))
              .filter(Objects::nonNull)
              .anyMatch(name -> Estimators.isNamed(field, name))) {
        rows =
            rows.withColumn(
                field.name(), rows.col(field.name()).cast(DataTypes.DoubleType), field.metadata());
      }
    }
    return rows;
  }

  /** Runs a step in which Spark may read the rows, and reports its failure as the fit's own. */
  static <T> T reading(Dataset<?> data, Supplier<T> step) {
    try {
      return Jobs.cancelOnFailure(data.sparkSession().sparkContext(), step);
    } catch (Exception e) {
      throw Jobs.unreadable(e);
    }
  }

  /** Returns a copy that writes the output columns that the user has turned off. */
  @SafeVarargs
  static <M extends Model<M>> M withColumns(M model, Param<String>... columns) {
    ParamMap names = new ParamMap();
    for (Param<String> column : columns) {
      if (model.getOrDefault(column).isEmpty()) {
        names.put(column, StringUtils.removeEnd(column.name(), "Col") + "_" + UUID.randomUUID());
      }
    }
    return model.copy(names);
  }
}
