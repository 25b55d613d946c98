package io.sparknccl.bench.groupby;

import static org.apache.spark.ml.functions.vector_to_array;
import static org.apache.spark.sql.functions.col;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;

/**
 * A summary of a result, made in one pass with next to no shuffle, and small enough to go between
 * processes. The order of the rows is no part of it.
 *
 * <p>A row's 64-bit hash covers every column but the doubles, and which doubles are null. It picks
 * the row's bucket, and a weight from 1 to 2 that ties the doubles to their keys.
 */
record Digest(String schema, List<Bucket> buckets) {
  private static final int BUCKETS = 4096;

  /**
   * The share of its magnitudes by which a bucket's sum may differ. A value counts as at least its
   * column's mean, since a correlation near zero has no relative accuracy.
   */
  private static final double TOLERANCE = 1e-10;

  /** Has the exclusive or of its rows' hashes, and a sum for each column of doubles. */
  record Bucket(long index, long rows, long hash, List<Sum> sums) {}

  /** Of the weighted values, and of their absolute values. */
  record Sum(String column, double total, double magnitude) {}

  static Digest of(Dataset<Row> result) {
    Dataset<Row> flat = withoutVectors(result);
    List<String> doubles = new ArrayList<>();
    List<Column> exact = new ArrayList<>();
    for (StructField field : flat.schema().fields()) {
      exact.add(col(field.name()).isNull());
      if (field.dataType().equals(DataTypes.DoubleType)) {
        doubles.add(field.name());
      } else {
        exact.add(col(field.name()));
      }
    }
    List<Column> measures = new ArrayList<>(List.of(functions.expr("bit_xor(_hash)")));
    for (String name : doubles) {
      Column weighted = col(name).multiply(functions.expr("1.5d + double(_hash) / pow(2, 64)"));
      for (Column value : List.of(weighted, functions.abs(weighted))) {
        measures.add(functions.coalesce(functions.sum(value), functions.lit(0.0)));
      }
    }
    List<Bucket> buckets =
        flat
            .withColumn("_hash", functions.xxhash64(exact.toArray(Column[]::new)))
            .groupBy(col("_hash").bitwiseAND(BUCKETS - 1))
            .agg(functions.count("*"), measures.toArray(Column[]::new))
            .collectAsList()
            .stream()
            .map(row -> bucket(row, doubles))
            .sorted(Comparator.comparingLong(Bucket::index))
            .toList();
    return new Digest(result.schema().catalogString(), buckets);
  }

  /** Throws unless the result has the names, types and rows of the one that this was made from. */
  void check(Dataset<Row> result) {
    Digest found = of(result);
    if (!found.schema.equals(schema)) {
      throw wrong("it is a " + found.schema + " and not a " + schema);
    }
    if (found.rows() != rows()) {
      throw wrong("it has " + found.rows() + " rows and not " + rows());
    }
    if (!found.exactParts().equals(exactParts())) {
      throw wrong("a key, an exact value or a null differs");
    }
    for (int i = 0; !buckets.isEmpty() && i < buckets.get(0).sums.size(); i++) {
      checkSums(found, i);
    }
  }

  private void checkSums(Digest found, int column) {
    double mean = buckets.stream().mapToDouble(b -> b.sums.get(column).magnitude).sum() / rows();
    for (int i = 0; i < buckets.size(); i++) {
      Bucket bucket = buckets.get(i);
      Sum right = bucket.sums.get(column);
      double total = found.buckets.get(i).sums.get(column).total;
      double allowed = TOLERANCE * Math.max(right.magnitude, mean * bucket.rows);
      if (!(Math.abs(total - right.total) <= allowed)) {
        throw wrong(
            "a weighted sum of %s over %d of its rows is %s and not %s"
                .formatted(right.column, bucket.rows, total, right.total));
      }
    }
  }

  private long rows() {
    return buckets.stream().mapToLong(Bucket::rows).sum();
  }

  private List<List<Long>> exactParts() {
    return buckets.stream().map(b -> List.of(b.index, b.rows, b.hash)).toList();
  }

  private static Bucket bucket(Row row, List<String> doubles) {
    return new Bucket(
        row.getLong(0),
        row.getLong(1),
        row.getLong(2),
        IntStream.range(0, doubles.size())
            .mapToObj(
                i -> new Sum(doubles.get(i), row.getDouble(3 + 2 * i), row.getDouble(4 + 2 * i)))
            .toList());
  }

  /** Gives each element of a vector a row. */
  private static Dataset<Row> withoutVectors(Dataset<Row> result) {
    return result.select(
        Arrays.stream(result.schema().fields())
            .map(
                field ->
                    field.dataType().equals(SQLDataTypes.VectorType())
                        ? functions
                            .posexplode(vector_to_array(col(field.name()), "float64"))
                            .as(new String[] {"_position", field.name()})
                        : col(field.name()))
            .toArray(Column[]::new));
  }

  private static IllegalStateException wrong(String how) {
    return new IllegalStateException("The result is not Spark's: " + how + ".");
  }
}
