package io.sparknccl.cli.input;

import java.util.Arrays;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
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
}
