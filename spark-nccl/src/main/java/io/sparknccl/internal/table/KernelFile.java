package io.sparknccl.internal.table;

import static io.sparknccl.ElementType.FLOAT32;
import static io.sparknccl.ElementType.FLOAT64;
import static io.sparknccl.ElementType.INT32;

import ai.rapids.cudf.BaseDeviceMemoryBuffer;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.DType;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * The kernels of a file that includes values.cuh, which take cuDF's columns.
 *
 * @param owner a class in the package that has the file
 */
public record KernelFile(Class<?> owner, String file) {
  /** In place of a column. */
  public static final Object NO_COLUMN = new long[4];

  /** Returns how values.cuh names the way that an atomic type is stored. */
  public static int kindOf(DType type) {
    return switch (type.getTypeId()) {
      case BOOL8 -> 0;
      case INT8 -> 1;
      case INT16 -> 2;
      case INT32, TIMESTAMP_DAYS -> 3;
      case INT64, TIMESTAMP_MICROSECONDS -> 4;
      case FLOAT32 -> 5;
      case FLOAT64 -> 6;
      case DECIMAL32 -> 7;
      case DECIMAL64 -> 8;
      case DECIMAL128 -> 9;
      case STRING, LIST -> 10;
      default -> throw new IllegalStateException("Kernels cannot read " + type);
    };
  }

  /** Returns a column's {@code struct Column}. A list must be binary, and no column a slice. */
  public static long[] describe(ColumnView column) {
    DType type = column.getType();
    if (column.getRowCount() == 0) {
      return new long[] {kindOf(type), 0, 0, 0};
    }
    try (ColumnView bytes = type.equals(DType.LIST) ? column.getChildColumnView(0) : null) {
      long offsets =
          bytes != null || type.equals(DType.STRING) ? Tables.address(column.getOffsets()) : 0;
      return new long[] {
        kindOf(type), Tables.data(bytes == null ? column : bytes), Tables.validity(column), offsets
      };
    }
  }

  /**
   * Launches at least that many threads, on the calling thread's stream.
   *
   * @param arguments numbers, booleans, buffers, null for no buffer, columns for {@code COLUMN},
   *     big integers for {@code WIDE}, and arrays of longs or of all these, which are spread
   */
  public void launch(String kernel, long threads, @Nullable Object... arguments) {
    Tables.kernels(owner, file).launch(kernel, threads, slots(arguments).toArray());
  }

  private static LongStream slots(@Nullable Object argument) {
    if (argument == null) {
      return LongStream.of(0);
    } else if (argument instanceof Object[] several) {
      return Arrays.stream(several).flatMapToLong(KernelFile::slots);
    } else if (argument instanceof long[] several) {
      return Arrays.stream(several);
    } else if (argument instanceof ColumnView column) {
      return Arrays.stream(describe(column));
    } else if (argument instanceof BaseDeviceMemoryBuffer buffer) {
      return LongStream.of(buffer.getAddress());
    } else if (argument instanceof BigInteger wide) {
      return LongStream.of(wide.longValue(), wide.shiftRight(Long.SIZE).longValue());
    } else if (argument instanceof Double real) {
      return LongStream.of(Double.doubleToRawLongBits(real));
    } else if (argument instanceof Boolean flag) {
      return LongStream.of(flag ? 1 : 0);
    }
    return LongStream.of(((Number) argument).longValue());
  }
}
