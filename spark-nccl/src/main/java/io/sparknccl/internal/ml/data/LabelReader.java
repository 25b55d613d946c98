package io.sparknccl.internal.ml.data;

import io.sparknccl.internal.aggregate.ValueReaders;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** Reads and checks a row's label and weight, which follow its features. */
public final class LabelReader {
  private final TrainingColumns columns;
  private final ValueReaders.@Nullable AsDouble label;
  private final ValueReaders.@Nullable AsDouble weight;
  private final int labelAt;
  private final int weightAt;

  /**
   * @param schema of {@link TrainingColumns#select}, with or without the features
   */
  public LabelReader(TrainingColumns columns, StructType schema) {
    StructField[] fields = schema.fields();
    this.columns = columns;
    this.weightAt = fields.length - 1;
    this.labelAt = columns.weight() == null ? weightAt : weightAt - 1;
    this.label = columns.label() == null ? null : ValueReaders.asDouble(fields[labelAt].dataType());
    this.weight =
        columns.weight() == null ? null : ValueReaders.asDouble(fields[weightAt].dataType());
  }

  public double label(InternalRow row) {
    double y = label == null ? 0 : number(row, labelAt, label, columns.label());
    if (columns.classLabels() && (y < 0 || y >= Integer.MAX_VALUE || y != Math.rint(y))) {
      throw SamplePacker.invalid(
          "label " + y, columns.label(), "classes are numbered 0, 1, 2 and so on");
    }
    return y;
  }

  public double weight(InternalRow row) {
    double w = weight == null ? 1 : number(row, weightAt, weight, columns.weight());
    if (w < 0) {
      throw SamplePacker.invalid("weight " + w, columns.weight(), "it must not be negative");
    }
    return w;
  }

  private static double number(
      InternalRow row, int at, ValueReaders.AsDouble reader, @Nullable String column) {
    double value = row.isNullAt(at) ? Double.NaN : reader.read(row, at);
    if (!Double.isFinite(value)) {
      throw SamplePacker.invalid(
          "value " + (row.isNullAt(at) ? "null" : value), column, "it must be a finite number");
    }
    return value;
  }
}
