package io.sparknccl;

import static java.util.Objects.requireNonNull;

import java.util.List;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.StructType;

/**
 * Immutable rows with a schema: what a rank is given and what it returns. Those that the library
 * makes hold their rows as columns, and {@code io.sparknccl.cudf.Cudf} moves them to and from a
 * cuDF table without making {@link Row} objects.
 */
public interface Batch {
  /**
   * Returns a batch of the given rows. They are checked against the schema when the batch is used.
   *
   * <p>Values have the types that {@link Row} documents. An array may also be a Java array or
   * collection, and a map a {@code java.util.Map}.
   */
  static Batch fromRows(StructType schema, List<Row> rows) {
    return new RowBatch(requireNonNull(schema, "schema"), List.copyOf(rows));
  }

  /** Returns a batch with no rows. */
  static Batch empty(StructType schema) {
    return fromRows(schema, List.of());
  }

  StructType schema();

  long rowCount();

  /** The rows, in order. They are made as the iteration reaches them. */
  Iterable<Row> rows();
}
