package io.sparknccl.internal.ml.data;

import io.sparknccl.internal.aggregate.ValueReaders;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** Reads and checks a row's label, offset and weight, which follow its features. */
public final class LabelReader {
  private final LabelRule rule;
  private final @Nullable Field label;
  private final @Nullable Field offset;
  private final @Nullable Field weight;
  private double y;
  private double o;
  private double w;

  /**
   * @param schema of {@link TrainingColumns#select}, with or without the features
   */
  public LabelReader(TrainingColumns columns, StructType schema) {
    int end = schema.size();
    this.rule = columns.rule();
    this.weight =
        columns.weight() == null ? null : Field.at(schema, --end, columns.weight(), "Weights");
    this.offset =
        columns.offset() == null ? null : Field.at(schema, --end, columns.offset(), "Offsets");
    this.label =
        columns.label() == null ? null : Field.at(schema, --end, columns.label(), "Labels");
  }

  /** Moves to a row, and returns its weight. */
  public double read(InternalRow row) {
    w = weight == null ? 1 : weight.read(row);
    if (weight != null && (w < 0 || Double.isInfinite(w))) {
      throw SamplePacker.invalid(
          "weight " + w, weight.column(), "Weights MUST NOT be Negative or Infinity");
    }
    o = offset == null ? 0 : offset.finite(offset.read(row));
    if (label != null) {
      y = label.read(row);
      String objection = rule.objection(y, w);
      if (objection != null) {
        throw SamplePacker.invalid("label " + y, label.column(), objection);
      }
      label.finite(y);
    }
    return w;
  }

  /** Stores the row's numbers. */
  public void write(RowNumbers target, int at) {
    target.labels()[at] = y;
    target.weights()[at] = w;
    if (offset != null) {
      target.offsets()[at] = o;
    }
  }

  /**
   * @param role as MLlib's errors name it
   */
  private record Field(int position, ValueReaders.AsDouble reader, String column, String role) {
    static Field at(StructType schema, int position, String column, String role) {
      return new Field(
          position, ValueReaders.asDouble(schema.fields()[position].dataType()), column, role);
    }

    double read(InternalRow row) {
      double value = row.isNullAt(position) ? Double.NaN : reader.read(row, position);
      if (Double.isNaN(value)) {
        throw SamplePacker.invalid(
            row.isNullAt(position) ? "value null" : "value NaN",
            column,
            role + " MUST NOT be Null or NaN");
      }
      return value;
    }

    double finite(double value) {
      if (Double.isInfinite(value)) {
        throw SamplePacker.invalid("value " + value, column, role + " MUST NOT be Infinity");
      }
      return value;
    }
  }
}
