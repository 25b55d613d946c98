package io.sparknccl.internal.ml.data;

import io.sparknccl.internal.rows.InvalidRowException;
import java.io.Serializable;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.sql.types.NumericType;
import org.jspecify.annotations.Nullable;

/**
 * The columns that a fit reads, by name.
 *
 * @param label null for none
 * @param weight null for none
 * @param offset null for none
 * @param keepsEmpty whether rows of weight 0 count, and vectors of size 0 are allowed
 */
public record TrainingColumns(
    String features,
    @Nullable String label,
    @Nullable String weight,
    @Nullable String offset,
    LabelRule rule,
    boolean keepsEmpty)
    implements Serializable {
  /** Without labels. */
  public static TrainingColumns of(String features, @Nullable String weight) {
    return of(features, null, weight, LabelRule.Plain.REAL);
  }

  public static TrainingColumns of(
      String features, @Nullable String label, @Nullable String weight, LabelRule rule) {
    return new TrainingColumns(features, label, weight, null, rule, false);
  }

  boolean classLabels() {
    return rule == LabelRule.Plain.CLASSES || rule == LabelRule.Plain.BINARY;
  }

  /** Whether a row of that weight is kept. */
  public boolean keeps(double rowWeight) {
    return keepsEmpty || rowWeight > 0;
  }

  /** Returns the features, then the label, the offset and the weight where there are any. */
  public Dataset<Row> select(Dataset<?> data) {
    Dataset<Row> chosen =
        data.select(
            Stream.of(features, label, offset, weight)
                .filter(Objects::nonNull)
                .map(functions::col)
                .toArray(Column[]::new));
    // MLlib checks the others' types, but not that of k-means' weights.
    DataType last = chosen.schema().fields()[chosen.schema().size() - 1].dataType();
    if (weight != null && !(last instanceof NumericType)) {
      throw new IllegalArgumentException(
          "Invalid weight column `"
              + weight
              + "` of type "
              + last.simpleString()
              + ": it must hold numbers.");
    }
    return chosen;
  }

  /** Whether a type is an array that can stand in for a vector. */
  public static boolean isArray(DataType type) {
    return type instanceof ArrayType array
        && (array.elementType() instanceof DoubleType || array.elementType() instanceof FloatType);
  }

  public IllegalArgumentException sizesDiffer(long size, long other) {
    return new InvalidRowException(
        "Invalid vector of size %d in column `%s`: another has size %d."
            .formatted(size, features, other));
  }
}
