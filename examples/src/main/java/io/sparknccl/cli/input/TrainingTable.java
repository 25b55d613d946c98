package io.sparknccl.cli.input;

import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.count_if;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StructField;

/**
 * A file's columns as an estimator takes them.
 *
 * @param rows with the columns features and, where asked for, label, weight and offset
 * @param features the names of the file's columns that make up the vector, in order
 * @param skipped those that were left out because they hold no numbers
 */
public record TrainingTable(Dataset<Row> rows, List<String> features, List<String> skipped) {
  /**
   * Chooses the label and the features.
   *
   * @param roles the file's column for "label", "weight" and "offset", where there is one
   * @param wanted the features, or none for all other columns that hold numbers
   */
  public static TrainingTable of(
      Dataset<Row> file, Map<String, String> roles, List<String> wanted) {
    Map<String, StructField> used = new LinkedHashMap<>();
    roles.forEach((role, name) -> used.put(role, find(file, name, "--" + role)));
    used.forEach(
        (role, field) -> {
          if (!(field.dataType() instanceof NumericType)) {
            throw new InputException(
                "Cannot use column "
                    + field.name()
                    + " as the "
                    + role
                    + ": it does not hold numbers.");
          }
        });
    List<StructField> others =
        Arrays.stream(file.schema().fields()).filter(f -> !used.containsValue(f)).toList();
    List<StructField> chosen =
        wanted.isEmpty()
            ? others.stream().filter(f -> Columns.holdsNumbers(f.dataType())).toList()
            : wanted.stream().map(name -> find(file, name, "--features")).toList();
    if (chosen.isEmpty() || !chosen.stream().allMatch(f -> Columns.holdsNumbers(f.dataType()))) {
      throw new InputException(
          "Cannot train: the features must be columns of numbers. The file has "
              + file.schema().simpleString()
              + ".");
    }
    checkComplete(file, Stream.concat(used.values().stream(), chosen.stream()).toList());
    List<Column> columns = new ArrayList<>();
    used.forEach((role, field) -> columns.add(column(field).cast("double").as(role)));
    String[] parts =
        IntStream.range(0, chosen.size()).mapToObj(i -> "part" + i).toArray(String[]::new);
    for (int i = 0; i < parts.length; i++) {
      Column part = column(chosen.get(i));
      columns.add(
          (chosen.get(i).dataType() instanceof ArrayType
                  ? org.apache.spark.ml.functions.array_to_vector(part.cast("array<double>"))
                  : part)
              .as(parts[i]));
    }
    Dataset<Row> rows =
        new VectorAssembler()
            .setInputCols(parts)
            .setOutputCol("features")
            .transform(file.select(columns.toArray(Column[]::new)))
            .drop(parts);
    List<String> skipped =
        others.stream()
            .filter(f -> wanted.isEmpty() && !chosen.contains(f))
            .map(StructField::name)
            .toList();
    return new TrainingTable(rows, chosen.stream().map(StructField::name).toList(), skipped);
  }

  public static StructField find(Dataset<Row> file, String name, String option) {
    return Arrays.stream(file.schema().fields())
        .filter(field -> field.name().equalsIgnoreCase(name))
        .findFirst()
        .orElseThrow(
            () ->
                new InputException(
                    "Cannot find the column "
                        + name
                        + ": give "
                        + option
                        + " one of "
                        + String.join(", ", file.columns())
                        + "."));
  }

  /** Once the columns are one vector, an error could name only a position in it. */
  private static void checkComplete(Dataset<Row> file, List<StructField> fields) {
    Row gaps =
        file.select(
                fields.stream()
                    .map(
                        f ->
                            count_if(
                                f.dataType() instanceof NumericType
                                    ? column(f).isNull().or(functions.isnan(column(f)))
                                    : column(f).isNull()))
                    .toArray(Column[]::new))
            .first();
    for (int i = 0; i < fields.size(); i++) {
      if (gaps.getLong(i) > 0) {
        throw new InputException(
            "Cannot train: column "
                + fields.get(i).name()
                + " has no value in "
                + gaps.getLong(i)
                + " of the rows. Fill them in, or remove those rows.");
      }
    }
  }

  private static Column column(StructField field) {
    return col(Columns.quote(field.name()));
  }
}
