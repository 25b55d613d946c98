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
 * @param classLabels whether labels are whole numbers from 0
 */
public record TrainingColumns(
    String features, @Nullable String label, @Nullable String weight, boolean classLabels)
    implements Serializable {

  /** Returns the features, then the label and the weight where there are any. */
  public Dataset<Row> select(Dataset<?> data) {
    Dataset<Row> chosen =
        data.select(
            Stream.of(features, label, weight)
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
