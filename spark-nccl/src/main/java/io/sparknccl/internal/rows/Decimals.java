package io.sparknccl.internal.rows;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.nio.ByteBuffer;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.types.DecimalType;

/** Decimals in blocks: the unscaled value, in little-endian two's complement. */
public final class Decimals {
  private Decimals() {}

  /** Reads a value of Spark's at its type's scale, which the value itself need not have. */
  public static BigInteger unscaled(DecimalType type, SpecializedGetters values, int index) {
    return values
        .getDecimal(index, type.precision(), type.scale())
        .toJavaBigDecimal()
        .setScale(type.scale(), RoundingMode.HALF_UP)
        .unscaledValue();
  }

  static void put(Layout layout, SpecializedGetters from, int index, ByteBuffer to) {
    BigInteger unscaled = unscaled((DecimalType) layout.type(), from, index);
    switch (layout.kind()) {
      case DECIMAL32 -> to.putInt(unscaled.intValueExact());
      case DECIMAL64 -> to.putLong(unscaled.longValueExact());
      default -> to.putLong(unscaled.longValue()).putLong(unscaled.shiftRight(64).longValue());
    }
  }

  public static BigDecimal get(BlockColumn column, int row) {
    int scale = ((DecimalType) column.layout().type()).scale();
    ByteBuffer block = column.block();
    int at = column.at(row);
    return switch (column.layout().kind()) {
      case DECIMAL32 -> BigDecimal.valueOf(block.getInt(at), scale);
      case DECIMAL64 -> BigDecimal.valueOf(block.getLong(at), scale);
      default -> {
        ByteBuffer bigEndian =
            ByteBuffer.allocate(16).putLong(block.getLong(at + 8)).putLong(block.getLong(at));
        yield new BigDecimal(new BigInteger(bigEndian.array()), scale);
      }
    };
  }
}
