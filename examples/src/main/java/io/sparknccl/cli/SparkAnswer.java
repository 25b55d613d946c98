package io.sparknccl.cli;

import static org.apache.spark.ml.functions.vector_to_array;
import static org.apache.spark.sql.functions.col;

import io.sparknccl.ReduceOp;
import io.sparknccl.cli.input.Columns;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.IntStream;
import org.apache.spark.api.java.function.FilterFunction;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.stat.Summarizer;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.UserDefinedType;
import org.jspecify.annotations.Nullable;

/** Computes a reduction with Spark's own aggregates, and compares. */
final class SparkAnswer {
  /** Sums in another order may differ by this share of the values' total magnitude. */
  private static final double TOLERANCE = 1e-9;

  /** A value, and the magnitude of what went into it. */
  private record Expected(@Nullable Object value, double magnitude) {}

  private SparkAnswer() {}

  /** Throws unless {@code ours} has the reduction of each of the input's columns. */
  static void check(Dataset<Row> input, ReduceOp op, Row ours) {
    StructField[] fields = input.schema().fields();
    Dataset<Row> plain = Columns.numbered(input);
    List<Integer> scalars =
        IntStream.range(0, fields.length)
            .filter(i -> isScalar(fields[i].dataType()))
            .boxed()
            .toList();
    Row totals =
        plain
            .select(
                scalars.stream()
                    .map(i -> aggregate(col("c" + i), fields[i].dataType(), op))
                    .toArray(Column[]::new))
            .takeAsList(1)
            .stream()
            .findFirst()
            .orElse(Row.empty());
    for (int i = 0; i < fields.length; i++) {
      boolean scalar = scalars.contains(i);
      List<?> actual =
          scalar
              ? Collections.singletonList(ours.get(i))
              : ResultPrinter.elements(ours, i).orElse(List.of());
      List<Expected> expected =
          scalar
              ? List.of(expected(totals.getStruct(scalars.indexOf(i))))
              : positions(plain.select(col("c" + i).as("v")).filter(col("v").isNotNull()), op);
      compare(fields[i].name(), actual, expected);
    }
  }

  /**
   * As {@link #check}, for each key of the first columns. Neither side passes through the driver.
   */
  static void checkByKey(Dataset<Row> input, int keys, ReduceOp op, Dataset<Row> ours) {
    for (int i = keys; i < input.columns().length; i++) {
      Dataset<Row> values = byPlace(input, keys, i);
      Dataset<Row> theirs =
          values
              .groupBy("place")
              .agg(aggregate(col("col"), values.schema().apply("col").dataType(), op).as("pair"));
      Dataset<Row> both =
          byPlace(ours, keys, i)
              .groupBy("place")
              .agg(functions.first("col").as("col"), functions.count("*").as("copies"))
              .join(theirs, new String[] {"place"}, "full")
              .select("place", "col", "pair", "copies");
      FilterFunction<Row> differs =
          row ->
              row.isNullAt(2)
                  || !Objects.equals(row.get(3), 1L)
                  || !agrees(row.get(1), expected(row.getStruct(2)));
      List<Row> wrong = both.filter(differs).takeAsList(1);
      if (!wrong.isEmpty()) {
        Row row = wrong.get(0);
        throw new IllegalStateException(
            "Column %s has %s at the key and position %s, but Spark's answer is %s."
                .formatted(
                    input.columns()[i],
                    Objects.equals(row.get(3), 1L) ? row.get(1) : "no single row",
                    row.get(0),
                    row.isNullAt(2) ? "no row" : row.getStruct(2).get(0)));
      }
    }
  }

  /** Returns each of a column's elements as "col", beside its key and position as "place". */
  private static Dataset<Row> byPlace(Dataset<Row> frame, int keys, int column) {
    DataType type = frame.schema().fields()[column].dataType();
    Column value = col("c" + column);
    Column elements =
        isScalar(type)
            ? functions.array(value)
            : type instanceof ArrayType
                ? value
                : functions.when(value.isNotNull(), vector_to_array(value, "float64"));
    return Columns.numbered(frame)
        .select(
            functions.struct(Columns.firstNumbered(keys)).as("key"), functions.posexplode(elements))
        .select(functions.struct(col("key"), col("pos")).as("place"), col("col"));
  }

  private static boolean isScalar(DataType type) {
    return !(type instanceof ArrayType || type instanceof UserDefinedType);
  }

  private static List<Expected> positions(Dataset<Row> values, ReduceOp op) {
    boolean vectors = values.schema().fields()[0].dataType() instanceof UserDefinedType;
    if (vectors && op != ReduceOp.PROD && !values.isEmpty()) {
      // Unlike exploding, this does not visit the gaps of sparse vectors.
      String metric = op == ReduceOp.AVG ? "mean" : op.name().toLowerCase(Locale.ROOT);
      Row summary =
          values
              .select(Summarizer.metrics(metric, "normL1", "count").summary(col("v")))
              .first()
              .getStruct(0);
      double[] value = summary.<Vector>getAs(0).toArray();
      double[] norm = summary.<Vector>getAs(1).toArray();
      double share = op == ReduceOp.SUM ? 1 : op == ReduceOp.AVG ? 1.0 / summary.getLong(2) : 0;
      return IntStream.range(0, value.length)
          .mapToObj(i -> new Expected(value[i], norm[i] * share))
          .toList();
    }
    Dataset<Row> exploded =
        values.select(
            functions.posexplode(vectors ? vector_to_array(col("v"), "float64") : col("v")));
    return exploded
        .groupBy("pos")
        .agg(aggregate(col("col"), exploded.schema().fields()[1].dataType(), op))
        .orderBy("pos")
        .collectAsList()
        .stream()
        .map(row -> expected(row.getStruct(1)))
        .toList();
  }

  private static Column aggregate(Column values, DataType type, ReduceOp op) {
    Column size =
        type instanceof NumericType ? functions.abs(values.cast("double")) : functions.lit(0.0);
    return switch (op) {
      case SUM -> functions.struct(functions.sum(values), functions.sum(size));
      case AVG -> functions.struct(functions.avg(values), functions.avg(size));
      case PROD -> functions.struct(functions.product(values), functions.lit(0.0));
      case MIN -> functions.struct(functions.min(values), functions.lit(0.0));
      case MAX -> functions.struct(functions.max(values), functions.lit(0.0));
    };
  }

  private static Expected expected(Row pair) {
    return new Expected(pair.get(0), pair.isNullAt(1) ? 0 : pair.getDouble(1));
  }

  private static void compare(String name, List<?> actual, List<Expected> expected) {
    if (actual.size() != expected.size()) {
      throw new IllegalStateException(
          "Column %s has %d values, but Spark's answer has %d."
              .formatted(name, actual.size(), expected.size()));
    }
    for (int i = 0; i < actual.size(); i++) {
      Expected theirs = expected.get(i);
      if (!agrees(actual.get(i), theirs)) {
        throw new IllegalStateException(
            "Column %s has %s at position %d, but Spark's answer is %s."
                .formatted(name, actual.get(i), i, theirs.value()));
      }
    }
  }

  private static boolean agrees(@Nullable Object actual, Expected theirs) {
    return Objects.equals(actual, theirs.value())
        || (actual instanceof Double a
            && theirs.value() instanceof Double b
            && Double.isFinite(b)
            && Math.abs(a - b) <= TOLERANCE * Math.max(Math.abs(b), theirs.magnitude()));
  }
}
