package io.sparknccl.internal.table;

import ai.rapids.cudf.BaseDeviceMemoryBuffer;
import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.Cuda;
import ai.rapids.cudf.Table;
import io.sparknccl.CollectiveException;
import io.sparknccl.internal.cuda.Kernels;
import io.sparknccl.internal.cuda.PinnedCopier;
import io.sparknccl.internal.rows.SourceDeclined;
import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Small things that cuDF's tables lack. */
public final class Tables {
  private Tables() {}

  /** Returns another reference to the same columns, which the caller closes. */
  public static Table share(Table table) {
    return new Table(columns(table));
  }

  /** Returns the rows of at least one table, in memory that no other table shares. */
  static Table copy(List<Table> tables) {
    if (tables.size() > 1) {
      return Table.concatenate(tables.toArray(Table[]::new));
    }
    try (Closer closer = new Closer()) {
      return new Table(
          Arrays.stream(columns(tables.get(0)))
              .map(column -> closer.add(column.subVector(0)))
              .toArray(ColumnVector[]::new));
    }
  }

  /** The address of a column's buffer, or 0 where it has none. */
  public static long address(@Nullable BaseDeviceMemoryBuffer buffer) {
    return buffer == null ? 0 : buffer.getAddress();
  }

  /** The address of a column's validity bits, or 0 if it has no nulls. */
  public static long validity(ColumnView column) {
    return column.getNullCount() == 0 ? 0 : address(column.getValid());
  }

  /** Copies from the calling thread's GPU to all of a primitive array, after the stream's work. */
  public static <T> T download(long address, T array) {
    PinnedCopier.use(
        Cuda.getDevice(), copier -> copier.download(address, array, 0, Array.getLength(array)));
    return array;
  }

  /** Returns the kernels of a file, or declines the source where they cannot be compiled. */
  public static Kernels kernels(Class<?> owner, String file) {
    try {
      return Kernels.of(Cuda.getDevice(), owner, file);
    } catch (CollectiveException e) {
      throw new SourceDeclined("a rank has no kernels. " + e.getMessage());
    }
  }

  private static ColumnVector[] columns(Table table) {
    return IntStream.range(0, table.getNumberOfColumns())
        .mapToObj(table::getColumn)
        .toArray(ColumnVector[]::new);
  }
}
