package io.sparknccl.internal.aggregate;

import io.sparknccl.internal.rows.Decimals;
import java.math.BigDecimal;
import java.math.BigInteger;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.types.BooleanType;
import org.apache.spark.sql.types.ByteType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DateType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.sql.types.IntegerType;
import org.apache.spark.sql.types.ShortType;
import org.apache.spark.sql.types.TimestampType;

/** Reads a column's values as the numbers that accumulators work on. */
public final class ValueReaders {
  private static final double MICROS_PER_SECOND = 1e6;

  interface AsLong {
    long read(SpecializedGetters values, int index);
  }

  public interface AsDouble {
    double read(SpecializedGetters values, int index);
  }

  private ValueReaders() {}

  /** For booleans, whole numbers, dates and timestamps, and unscaled decimals that fit. */
  static AsLong asLong(DataType type) {
    if (type instanceof BooleanType) {
      return (values, i) -> values.getBoolean(i) ? 1 : 0;
    } else if (type instanceof ByteType) {
      return SpecializedGetters::getByte;
    } else if (type instanceof ShortType) {
      return SpecializedGetters::getShort;
    } else if (type instanceof IntegerType || type instanceof DateType) {
      return SpecializedGetters::getInt;
    } else if (type instanceof DecimalType decimal) {
      return (values, i) -> Decimals.unscaled(decimal, values, i).longValueExact();
    }
    return SpecializedGetters::getLong;
  }

  /** Spark's cast to double, which takes a timestamp to seconds. */
  public static AsDouble asDouble(DataType type) {
    if (type instanceof DoubleType) {
      return SpecializedGetters::getDouble;
    } else if (type instanceof FloatType) {
      return SpecializedGetters::getFloat;
    } else if (type instanceof TimestampType) {
      return (values, i) -> values.getLong(i) / MICROS_PER_SECOND;
    } else if (type instanceof DecimalType decimal) {
      return (values, i) -> values.getDecimal(i, decimal.precision(), decimal.scale()).toDouble();
    }
    AsLong whole = asLong(type);
    return (values, i) -> (double) whole.read(values, i);
  }

  /** What a type's stored number is divided by in that cast. */
  public static double unit(DataType type) {
    return type instanceof DecimalType decimal
        ? Math.pow(10, decimal.scale())
        : type instanceof TimestampType ? MICROS_PER_SECOND : 1;
  }

  static boolean exceedsLong(DataType type) {
    return type instanceof DecimalType decimal && decimal.precision() > Decimal.MAX_LONG_DIGITS();
  }

  /** Returns an unscaled value as a decimal of a type that it is known to fit. */
  static Decimal decimal(BigInteger unscaled, DecimalType type) {
    return Decimal.apply(new BigDecimal(unscaled, type.scale()), type.precision(), type.scale());
  }
}
