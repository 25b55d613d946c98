package io.sparknccl.internal.aggregate;

import io.sparknccl.ReduceOp;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rows.DoubleBlocks;
import io.sparknccl.internal.rows.Heap;
import io.sparknccl.internal.rows.InvalidRowException;
import io.sparknccl.internal.rows.VectorFields;
import java.io.Serializable;
import java.util.function.IntToLongFunction;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.GenericArrayData;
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
import org.jspecify.annotations.Nullable;

/**
 * How one column is reduced.
 *
 * @param element the type of the value at each position
 */
public record ColumnRule(String name, DataType type, Form form, DataType element, ReduceOp op)
    implements Serializable {

  public enum Form {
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

  public Fold fold() {
    if (!isExtreme(op)) {
      boolean real = resultElement() instanceof DoubleType;
      return op == ReduceOp.PROD ? Fold.PRODUCT : real ? Fold.SUM : Fold.EXACT_SUM;
    } else if (ValueReaders.exceedsLong(element)) {
      return op == ReduceOp.MIN ? Fold.WIDE_MIN : Fold.WIDE_MAX;
    }
    return op == ReduceOp.MIN ? Fold.MIN : Fold.MAX;
  }

  /** The numbers of state at each position. */
  public int stateWidth() {
    return switch (fold()) {
      case EXACT_SUM -> ExactAccumulator.width(element);
      case WIDE_MIN, WIDE_MAX -> 2;
      default -> 1;
    };
  }

  /** The heap that a rank's totals take, for values of some length. */
  long totalBytes(int length) {
    return (long) length * Long.BYTES * stateWidth();
  }

  /**
   * The same where the rank also makes the result. That must also be read back, and an array's
   * elements are objects on the way.
   */
  long resultBytes(int length) {
    return totalBytes(length) + (long) length * (form == Form.VECTOR ? 28 : 48);
  }

  /** The length of a value that is not null. */
  int lengthOf(InternalRow row, int column) {
    return switch (form) {
      case SCALAR -> 1;
      case ARRAY -> row.getArray(column).numElements();
      case VECTOR -> {
        InternalRow vector = row.getStruct(column, VectorFields.COUNT);
        yield vector.getByte(VectorFields.KIND) == VectorFields.DENSE
            ? vector.getArray(VectorFields.VALUES).numElements()
            : vector.getInt(VectorFields.SIZE);
      }
    };
  }

  /** Refuses, in a task, values whose result cannot be made. */
  void checkLength(int length) {
    if ((long) length * stateWidth() > DoubleBlocks.MAX_LENGTH) {
      throw new InvalidRowException(
          "Cannot reduce column `%s`: its values have length %d, the result is dense and would take %s, and the limit is a length of %d. Reduce the vectors in parts, or explode them and use groupBy."
              .formatted(
                  name,
                  length,
                  Messages.size(totalBytes(length)),
                  DoubleBlocks.MAX_LENGTH / stateWidth()));
    }
    Heap.require(
        resultBytes(length),
        () -> "reduce column `" + name + "` to a dense result of length " + length,
        Reduction.ALTERNATIVE);
  }

  /** Whether the result depends on how many values each position has had. */
  public boolean countsPositions() {
    return form == Form.ARRAY || (form == Form.VECTOR && !ignoresZeros());
  }

  Accumulator newAccumulator(int length) {
    return switch (fold()) {
      case SUM, PRODUCT -> new DoubleAccumulator(op, element, length);
      case EXACT_SUM -> new ExactAccumulator(op, element, resultElement(), length);
      case MIN, MAX -> new ExtremeAccumulator(op, element, length);
      case WIDE_MIN, WIDE_MAX -> new WideExtremeAccumulator(op, (DecimalType) element, length);
    };
  }

  /**
   * Returns one result, as Spark holds it internally.
   *
   * @param first the accumulator's position at which it starts
   * @param values how many went into it, at least one
   * @param counts for an array: how many elements went into each position of the accumulator
   */
  Object result(
      Accumulator accumulator, int first, int length, long values, IntToLongFunction counts) {
    return switch (form) {
      case SCALAR -> at(accumulator, first, 0, values);
      case ARRAY -> {
        @Nullable Object[] elements = new Object[length];
        for (int i = 0; i < length; i++) {
          long count = counts.applyAsLong(first + i);
          elements[i] = count == 0 ? null : at(accumulator, first, i, count);
        }
        yield new GenericArrayData(elements);
      }
      case VECTOR -> {
        ArrayData dense = accumulator.doubles(first, length, values);
        yield new GenericInternalRow(
            new @Nullable Object[] {VectorFields.DENSE, null, null, dense});
      }
    };
  }

  private Object at(Accumulator accumulator, int first, int index, long count) {
    try {
      return accumulator.result(first + index, count);
    } catch (ArithmeticException e) {
      String where = form == Form.SCALAR ? "" : " at position " + index;
      throw new ArithmeticException(
          "Cannot take the %s of column `%s`%s: %s. Cast the column to double."
              .formatted(op, name, where, e.getMessage()));
    }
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
