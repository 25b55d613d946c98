package io.sparknccl.internal.ml;

import static java.util.Objects.requireNonNull;

import io.sparknccl.CallMetrics;
import io.sparknccl.internal.ml.algorithms.Trainer;
import io.sparknccl.internal.ml.data.SampleBlock;
import io.sparknccl.internal.ml.data.SamplePacker;
import io.sparknccl.internal.ml.data.TrainingColumns;
import io.sparknccl.internal.rows.DoubleBlocks;
import io.sparknccl.internal.settings.Settings;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.stage.driver.Group;
import io.sparknccl.internal.stage.driver.SharedGroups;
import io.sparknccl.internal.stage.source.InputRows;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** A finished fit. */
public record Fit<R extends Trainer.Result, T extends Trainer<R>>(
    T trainer, int features, R result, CallMetrics metrics) {
  /** The most classes or centres. */
  static final int MAX_OUTPUTS = 1_000_000;

  /** Checks the parameters against the data, on the driver, and chooses the trainer. */
  public interface Planner<T extends Trainer<?>> {
    /**
     * Returns the trainer.
     *
     * @param classes one more than the largest class label
     */
    T plan(int features, int classes);
  }

  /**
   * Runs a fit.
   *
   * @param overrides of the session's settings
   */
  public static <R extends Trainer.Result, T extends Trainer<R>> Fit<R, T> run(
      String name,
      Dataset<?> data,
      TrainingColumns columns,
      Map<String, String> overrides,
      Planner<T> planner) {
    InputRows.checkNotStreaming(data, "fit");
    SparkSession spark = data.sparkSession();
    Settings settings = Settings.of(spark, overrides);
    Dataset<Row> input = columns.select(data);
    // A retry may meet other data, so the last plan is the one that counts.
    AtomicReference<Map.Entry<Integer, T>> planned = new AtomicReference<>();
    Planner<T> recording =
        (features, classes) -> {
          T trainer = planner.plan(features, classes);
          planned.set(Map.entry(features, trainer));
          return trainer;
        };
    FitProgram program = new FitProgram(name, columns, settings.trainingBytes(), recording);
    Group.Fetched result =
        SharedGroups.use(
            spark, settings, group -> group.fetch(() -> pack(input, columns), program));
    Map.Entry<Integer, T> plan = requireNonNull(planned.get());
    return new Fit<>(
        plan.getValue(),
        plan.getKey(),
        plan.getValue().read(result.blocks().stream().map(DoubleBlocks::decode).toList()),
        result.metrics());
  }

  private static RDD<SampleBlock> pack(Dataset<Row> input, TrainingColumns columns) {
    InputRows source = InputRows.of(input);
    boolean lasting = source.lasting();
    StructType schema = input.schema();
    return ScalaBridge.mapPartitions(
        source.rows(), SampleBlock.class, rows -> new SamplePacker(rows, columns, schema, lasting));
  }
}
