package io.sparknccl.testing;

import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.expr;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparknccl.ReduceOp;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.AtomicType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.UserDefinedType;

/** Inputs for reductions, and Spark's own answers. */
public final class Aggregates {
  private static final int LENGTH = 3;
  public static final List<String> NUMBERS =
      List.of(
          "tinyint",
          "smallint",
          "int",
          "bigint",
          "float",
          "double",
          "decimal(5,2)",
          "decimal(18,4)",
          "decimal(30,6)");

  private Aggregates() {}

  public static StructType schema(Stream<DataType> types) {
    StructType schema = new StructType();
    for (DataType type : types.toList()) {
      schema = schema.add("c" + schema.size(), type);
    }
    return schema;
  }

  public static Row row(RandomData data, StructType schema, ReduceOp op) {
    return RowFactory.create(
        Arrays.stream(schema.fields()).map(f -> value(data, f.dataType(), op)).toArray());
  }

  /** Values whose aggregate is finite, and whose product does not depend on the order. */
  private static Object value(RandomData data, DataType type, ReduceOp op) {
    Random random = data.random();
    if (random.nextInt(6) == 0) {
      return null;
    } else if (type instanceof ArrayType array) {
      return Stream.generate(() -> value(data, array.elementType(), op)).limit(LENGTH).toList();
    } else if (type instanceof UserDefinedType) {
      // Position 0 is always stored, and the others sometimes.
      double[] values = data.vector(LENGTH).toArray();
      values[0] = 1 + random.nextDouble();
      return random.nextBoolean() ? Vectors.dense(values) : Vectors.dense(values).toSparse();
    } else if (!(type instanceof NumericType)) {
      return data.value(type, false);
    }
    int small = random.nextBoolean() ? -1 : random.nextInt(1, 4);
    boolean product = op == ReduceOp.PROD;
    return switch (type.simpleString()) {
      case "float" -> (float) random.nextGaussian();
      case "double" -> random.nextGaussian();
      case "bigint" -> product ? small : random.nextLong() >> 10;
      case "tinyint" -> product ? (Object) (byte) small : data.value(type, false);
      case "smallint" -> product ? (Object) (short) small : data.value(type, false);
      case "int" -> product ? (Object) small : data.value(type, false);
      default -> product ? BigDecimal.valueOf(small * 7L, 1) : data.value(type, false);
    };
  }

  /** Gives each position of an array or a vector a column of its own. */
  public static Dataset<Row> flatten(Dataset<Row> frame) {
    List<Column> columns = new ArrayList<>();
    for (StructField field : frame.schema().fields()) {
      Column array = col(field.name());
      if (field.dataType() instanceof AtomicType) {
        columns.add(array);
        continue;
      }
      if (field.dataType() instanceof UserDefinedType) {
        array =
            functions.when(
                array.isNotNull(), org.apache.spark.ml.functions.vector_to_array(array, "float64"));
      }
      for (int i = 0; i < LENGTH; i++) {
        columns.add(array.getItem(i).as(field.name() + "_" + i));
      }
    }
    return frame.select(columns.toArray(Column[]::new));
  }

  public static Dataset<Row> aggregate(Dataset<Row> input, ReduceOp op) {
    return input.select(of(input, op));
  }

  /** Spark's aggregate of each column. */
  public static Column[] of(Dataset<Row> input, ReduceOp op) {
    return Arrays.stream(input.columns())
        .map(
            name ->
                op == ReduceOp.PROD ? functions.product(col(name)) : expr(op + "(" + name + ")"))
        .toArray(Column[]::new);
  }

  public static void assertSame(Dataset<Row> ours, Dataset<Row> sparks) {
    assertThat(ours.schema().fields())
        .extracting(StructField::dataType)
        .isEqualTo(Arrays.stream(sparks.schema().fields()).map(StructField::dataType).toList());
    List<Row> actual = ours.collectAsList();
    List<Row> expected = sparks.collectAsList();
    assertThat(actual).hasSameSizeAs(expected);
    for (int row = 0; row < expected.size(); row++) {
      for (int i = 0; i < sparks.columns().length; i++) {
        String name = sparks.columns()[i];
        if (expected.get(row).get(i) instanceof Double value) {
          assertThat(actual.get(row).getDouble(i))
              .as(name)
              .isCloseTo(value, within(Math.abs(value) * 1e-10));
        } else {
          assertThat(actual.get(row).get(i)).as(name).isEqualTo(expected.get(row).get(i));
        }
      }
    }
  }
}
