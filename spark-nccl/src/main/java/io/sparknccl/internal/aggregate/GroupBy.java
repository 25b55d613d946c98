package io.sparknccl.internal.aggregate;

import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;

/**
 * The ranks' part of an aggregate query.
 *
 * @param input at least one column, all of atomic types
 * @param keys how many of the first columns are keys. With none there is one group, also of no rows
 */
public record GroupBy(StructType input, int keys, List<Measure> measures) implements Serializable {
  /** The keys, and then each measure's columns. */
  public StructType resultSchema() {
    StructType schema = new StructType(Arrays.copyOf(input.fields(), keys));
    for (Measure measure : measures) {
      for (DataType type : measure.types(input)) {
        schema = schema.add("measure" + schema.size(), type, measure.isNullable());
      }
    }
    return schema;
  }
}
