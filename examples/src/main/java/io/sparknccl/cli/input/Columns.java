package io.sparknccl.cli.input;

import java.util.Arrays;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.NumericType;

/** The names and types of a file's columns. */
public final class Columns {
  private Columns() {}

  public static boolean holdsNumbers(DataType type) {
    return type instanceof NumericType
        || type.equals(SQLDataTypes.VectorType())
        || (type instanceof ArrayType array && array.elementType() instanceof NumericType);
  }

  /**
   * A column's own name needs no backticks, even with a dot in it. Others are Spark's to resolve.
   */
  public static String resolve(Dataset<Row> all, String name) {
    return Arrays.stream(all.columns()).anyMatch(name::equalsIgnoreCase) ? quote(name) : name;
  }

  public static String quote(String name) {
    return "`" + name.replace("`", "``") + "`";
  }

  /** Renames the columns to c0, c1 and so on, which are distinct and need no quotes. */
  public static Dataset<Row> numbered(Dataset<Row> all) {
    return all.toDF(
        IntStream.range(0, all.columns().length).mapToObj(i -> "c" + i).toArray(String[]::new));
  }

  /** The first columns of what {@link #numbered} returns. */
  public static Column[] firstNumbered(int count) {
    return IntStream.range(0, count).mapToObj(i -> functions.col("c" + i)).toArray(Column[]::new);
  }
}
