package io.sparknccl.internal.ml;

import io.sparknccl.CallMetrics;
import io.sparknccl.internal.ml.algorithms.Planner;
import io.sparknccl.internal.ml.algorithms.Trainer;
import io.sparknccl.internal.ml.data.TrainingColumns;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rows.DoubleBlocks;
import io.sparknccl.internal.settings.Settings;
import io.sparknccl.internal.stage.driver.Group;
import io.sparknccl.internal.stage.driver.SharedGroups;
import io.sparknccl.internal.stage.sink.DriverLimits;
import io.sparknccl.internal.stage.source.InputRows;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A finished fit. */
public record Fit<R extends Trainer.Result, T extends Trainer<R>>(
    T trainer, int features, R result, CallMetrics metrics) {
  /** The most classes or centres. */
  static final int MAX_OUTPUTS = 1_000_000;

  private static final Logger LOG = LoggerFactory.getLogger(Fit.class);

  /**
   * Runs a fit.
   *
   * @param overrides of the session's settings
   */
  static <R extends Trainer.Result, T extends Trainer<R>> Fit<R, T> run(
      String name,
      Dataset<?> data,
      TrainingColumns columns,
      Map<String, String> overrides,
      Planner<T> planner) {
    InputRows.checkNotStreaming(data, "fit");
    SparkSession spark = data.sparkSession();
    Settings settings = Settings.of(spark, overrides);
    Dataset<Row> input = columns.select(data);
    FitProgram program =
        new FitProgram(
            new FitProgram.Request(
                name,
                columns,
                input.schema(),
                settings.trainingBytes(),
                DriverLimits.of(spark.sparkContext())),
            planner);
    Group.Fetched fetched = SharedGroups.use(spark, settings, group -> group.fetch(input, program));
    LOG.info(
        "{} ran on {} on the {} back end",
        name,
        Messages.count(fetched.metrics().ranks().size(), "rank"),
        fetched.metrics().backend());
    List<double[]> arrays = fetched.blocks().stream().map(DoubleBlocks::decode).toList();
    return of(
        planner,
        DataShape.read(arrays.get(0)),
        arrays.subList(1, arrays.size()),
        fetched.metrics());
  }

  /** Reads what a trainer found. */
  static <R extends Trainer.Result, T extends Trainer<R>> Fit<R, T> of(
      Planner<T> planner, DataShape shape, List<double[]> arrays, CallMetrics metrics) {
    T trainer = planner.plan(shape.features(), shape.classes());
    return new Fit<>(trainer, shape.features(), trainer.read(arrays), metrics);
  }
}
