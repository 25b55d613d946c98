package io.sparknccl.cli;

import io.sparknccl.cli.input.FileOptions;
import io.sparknccl.cli.input.InputException;
import io.sparknccl.cli.input.InputFiles;
import io.sparknccl.cli.input.TrainingTable;
import io.sparknccl.spark.SparkCollectives;
import java.io.IOException;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.fs.Path;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.BooleanParam;
import org.apache.spark.ml.param.DoubleArrayParam;
import org.apache.spark.ml.param.DoubleParam;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.LongParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.util.MLWritable;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "train",
    sortOptions = false,
    description = "Fit a model to a file, print how well it fits, and save it.")
final class TrainCommand extends GroupCommand {
  @Parameters(
      paramLabel = "FILE",
      description = "A Parquet, CSV or LIBSVM file, or a folder of them.")
  String file = "";

  @Option(
      names = "--model",
      paramLabel = "NAME",
      description = "logistic (default), linear, svc, glm, kmeans or pca.")
  ModelKind kind = ModelKind.LOGISTIC;

  @Option(
      names = "--label",
      paramLabel = "NAME",
      description = "Default: the column named label. For kmeans and pca, it is only left out.")
  @Nullable String label;

  @Option(
      names = "--features",
      paramLabel = "NAME",
      split = ",",
      description = "Default: all other columns that hold numbers.")
  List<String> features = new ArrayList<>();

  @Option(names = "--weight", paramLabel = "NAME", description = "A column of row weights.")
  @Nullable String weight;

  @Option(names = "--offset", paramLabel = "NAME", description = "For glm, a column of offsets.")
  @Nullable String offset;

  @Option(
      names = "--param",
      paramLabel = "NAME=VALUE",
      description = "One of MLlib's parameters, such as regParam=0.01. Repeatable.")
  Map<String, String> parameters = new LinkedHashMap<>();

  @Option(
      names = "--output",
      paramLabel = "FOLDER",
      description =
          "Where to save the model; it must not exist. Default: the file's name with .model, here.")
  @Nullable String output;

  @Mixin FileOptions format = new FileOptions();

  @Override
  protected int run(SparkSession spark, SparkCollectives group, PrintWriter out)
      throws IOException {
    Estimator<?> estimator = kind.collective(group.ranks(), group.backend());
    parameters.forEach((name, value) -> set(estimator, name, value));
    Path folder =
        InputFiles.path(output == null ? InputFiles.path(file).getName() + ".model" : output);
    if (folder.getFileSystem(spark.sparkContext().hadoopConfiguration()).exists(folder)) {
      throw new InputException(
          "Cannot save the model: " + folder + " exists. Give --output a new folder.");
    }
    String labels = label == null ? "label" : label;
    Map<String, String> roles = new LinkedHashMap<>();
    if (kind.hasLabel()) {
      roles.put("label", labels);
    }
    BiConsumer<String, @Nullable String> use =
        (role, column) -> {
          if (column != null && !estimator.hasParam(role + "Col")) {
            throw new InputException(
                "Cannot use --"
                    + role
                    + ": the "
                    + kind.name().toLowerCase(Locale.ROOT)
                    + " model takes none.");
          } else if (column != null) {
            roles.put(role, column);
            set(estimator, role + "Col", role);
          }
        };
    use.accept("weight", weight);
    use.accept("offset", offset);
    List<String> needed =
        features.isEmpty()
            ? List.of()
            : Stream.concat(features.stream(), roles.values().stream()).toList();
    Dataset<Row> all = InputFiles.read(spark, file, format, needed);
    if (!kind.hasLabel() && features.isEmpty()) {
      all = all.drop(label == null ? labels : TrainingTable.find(all, labels, "--label").name());
    }
    TrainingTable table = TrainingTable.of(all, roles, features);
    Dataset<Row> rows = table.rows().cache();
    long count = rows.count();
    if ((kind == ModelKind.LOGISTIC || kind == ModelKind.SVC)
        && count > 0
        && rows.filter("abs(label) != 1").isEmpty()
        && !rows.filter("label = -1").isEmpty()) {
      out.println("The labels are -1 and 1, so -1 becomes class 0.");
      rows = rows.withColumn("label", functions.expr("(label + 1) / 2"));
    }

    long start = System.nanoTime();
    Model<?> model = estimator.fit(rows);
    out.printf(
        Locale.ROOT,
        "Fitted %d rows in %.1f s and %d iterations, with %s.%n",
        count,
        (System.nanoTime() - start) / 1e9,
        kind.iterations(model),
        group);
    out.println("Features, in order: " + String.join(", ", table.features()) + ".");
    if (!table.skipped().isEmpty()) {
      out.println("Not numbers, so left out: " + String.join(", ", table.skipped()) + ".");
    }
    out.println("On the training data:");
    kind.quality(model)
        .forEach(
            (name, value) ->
                out.printf(
                    "  %-15s %s%n",
                    name,
                    value instanceof Double real
                        ? String.format(Locale.ROOT, "%.6g", real)
                        : value));
    ((MLWritable) model).save(folder.toString());
    out.println("Saved Spark's " + model.getClass().getSimpleName() + " in " + folder + ".");
    return 0;
  }

  private static void set(Estimator<?> estimator, String name, String text) {
    if (!estimator.hasParam(name)) {
      throw new InputException(
          "Invalid --param "
              + name
              + ": use one of "
              + Arrays.stream(estimator.params()).map(Param::name).collect(Collectors.joining(", "))
              + ".");
    }
    Param<Object> param = estimator.getParam(name);
    try {
      estimator.set(param, parse(param, text));
    } catch (IllegalArgumentException | ClassCastException e) {
      throw new InputException(
          "Invalid value \"" + text + "\" for " + name + ", which is: " + param.doc());
    }
  }

  private static Object parse(Param<?> param, String text) {
    if (param instanceof DoubleParam) {
      return Double.parseDouble(text);
    } else if (param instanceof IntParam) {
      return Integer.parseInt(text);
    } else if (param instanceof LongParam) {
      return Long.parseLong(text);
    } else if (param instanceof DoubleArrayParam) {
      return numbers(text);
    } else if (param.name().endsWith("BoundsOnIntercepts")) {
      return Vectors.dense(numbers(text));
    } else if (param.name().endsWith("BoundsOnCoefficients")) {
      String[] rows = text.split(";", -1);
      int columns = numbers(rows[0]).length;
      if (Arrays.stream(rows).anyMatch(row -> numbers(row).length != columns)) {
        throw new IllegalArgumentException(text);
      }
      return new DenseMatrix(rows.length, columns, numbers(String.join(",", rows)), true);
    } else if (param instanceof BooleanParam) {
      if (!text.matches("(?i)true|false")) {
        throw new IllegalArgumentException(text);
      }
      return Boolean.parseBoolean(text);
    }
    return text;
  }

  private static double[] numbers(String text) {
    return Arrays.stream(text.split(",", -1)).mapToDouble(Double::parseDouble).toArray();
  }
}
