package io.sparknccl.internal.aggregate;

import io.sparknccl.ReduceOp;
import java.io.Serializable;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.BooleanType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.DateType;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.TimestampNTZType;
import org.apache.spark.sql.types.TimestampType;

/**
 * How one column is reduced.
 *
 * @param element the type of the value at each position
 */
record ColumnRule(String name, DataType type, Form form, DataType element, ReduceOp op)
    implements Serializable {

  enum Form {
    SCALAR,
    ARRAY,
    VECTOR
  }

  /**
   * @throws IllegalArgumentException if the column cannot be reduced that way
   */
  static ColumnRule of(StructField field, ReduceOp op) {
    DataType type = field.dataType();
    if (type.equals(SQLDataTypes.VectorType())
        || type instanceof org.apache.spark.mllib.linalg.VectorUDT) {
      return new ColumnRule(field.name(), type, Form.VECTOR, DataTypes.DoubleType, op);
    }
    if (type instanceof ArrayType array && array.elementType() instanceof NumericType) {
      return new ColumnRule(field.name(), type, Form.ARRAY, array.elementType(), op);
    }
    boolean ordered =
        type instanceof BooleanType || type instanceof DateType || type instanceof TimestampNTZType;
    if (type instanceof NumericType
        || (type instanceof TimestampType && op != ReduceOp.PROD)
        || (ordered && isExtreme(op))) {
      return new ColumnRule(field.name(), type, Form.SCALAR, type, op);
    }
    throw new IllegalArgumentException(
        "Cannot take the %s of column `%s` of type %s. It takes numbers, arrays of numbers and ML vectors; MIN and MAX also take booleans, dates and timestamps."
            .formatted(op, field.name(), type.simpleString()));
  }

  DataType resultType() {
    return switch (form) {
      case SCALAR -> resultElement();
      case ARRAY -> DataTypes.createArrayType(resultElement(), ((ArrayType) type).containsNull());
      case VECTOR -> type;
    };
  }

  Accumulator newAccumulator(int length) {
    if (isExtreme(op)) {
      return ValueReaders.exceedsLong(element)
          ? new WideExtremeAccumulator(op, (DecimalType) element, length)
          : new ExtremeAccumulator(op, element, length);
    }
    return resultElement() instanceof DoubleType
        ? new DoubleAccumulator(op, element, length)
        : new ExactAccumulator(op, element, resultElement(), length);
  }

  /** Whether a zero changes nothing, so that a sparse vector's gaps can be skipped. */
  boolean ignoresZeros() {
    return op == ReduceOp.SUM || op == ReduceOp.AVG;
  }

  private DataType resultElement() {
    if (isExtreme(op)) {
      return element;
    }
    if (op != ReduceOp.PROD && element instanceof DecimalType decimal) {
      return op == ReduceOp.SUM ? widen(decimal, 10, 0) : widen(decimal, 4, 4);
    }
    boolean whole =
        element instanceof NumericType
            && !(element instanceof FloatType || element instanceof DoubleType);
    return op == ReduceOp.SUM && whole ? DataTypes.LongType : DataTypes.DoubleType;
  }

  private static DecimalType widen(DecimalType type, int digits, int scale) {
    int most = DecimalType.MAX_PRECISION();
    return DataTypes.createDecimalType(
        Math.min(most, type.precision() + digits), Math.min(most, type.scale() + scale));
  }

  private static boolean isExtreme(ReduceOp op) {
    return op == ReduceOp.MIN || op == ReduceOp.MAX;
  }
}
