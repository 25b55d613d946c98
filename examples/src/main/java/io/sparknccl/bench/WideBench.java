package io.sparknccl.bench;

import io.sparknccl.cli.ModelKind;
import io.sparknccl.spark.SparkCollectives;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Map;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** The fits of {@code bench ml} on arrays of floats in Parquet files, in float32. */
record WideBench(SparkSession spark, SparkCollectives group, PrintWriter out) {
  /**
   * Writes the rows unless the folder has them, and times the first and a second fit of each model.
   */
  void run(Path folder, long rows, int features) {
    Path files = folder.resolve("floats-" + rows + "x" + features);
    if (!ReduceData.isWritten(files)) {
      MlData.denseRows(spark, rows, features)
          .withColumn(
              "features",
              org.apache.spark.ml.functions.vector_to_array(
                  org.apache.spark.sql.functions.col("features"), "float32"))
          .write()
          .mode("overwrite")
          .option("parquet.enable.dictionary", false)
          .parquet(files.toString());
    }
    Dataset<Row> data = spark.read().parquet(files.toString());
    out.printf("%n%d x %d floats from Parquet%n", rows, features);
    time(data, ModelKind.LOGISTIC, Map.of("tol", 0.0, "maxIter", 200, "regParam", 1e-5));
    time(data, ModelKind.LINEAR, Map.of("labelCol", "value"));
    time(data, ModelKind.PCA, Map.of("k", Math.min(3, features)));
    time(
        data, ModelKind.KMEANS, Map.of("tol", 0.0, "maxIter", 30, "k", 1000, "initMode", "random"));
  }

  private void time(Dataset<Row> data, ModelKind kind, Map<String, Object> parameters) {
    Estimator<?> estimator = kind.collective(group.ranks(), group.backend());
    parameters.forEach((name, value) -> estimator.set(estimator.getParam(name), value));
    estimator.set(estimator.getParam("precision"), "float32");
    Benchmark.print(
        new Benchmark<Model<?>>(model -> Double.isFinite(kind.objective(model)))
            .add(kind.name().toLowerCase(Locale.ROOT), () -> estimator.fit(data))
            .run(0, 1),
        out);
    if (group.backend().equals("nccl")) {
      Sources.require("files", kind.metrics(estimator));
    }
    out.println(kind.metrics(estimator));
  }
}
