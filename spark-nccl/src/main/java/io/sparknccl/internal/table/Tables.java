package io.sparknccl.internal.table;

import ai.rapids.cudf.BaseDeviceMemoryBuffer;
import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.Cuda;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.DeviceMemoryBuffer;
import ai.rapids.cudf.Table;
import io.sparknccl.CollectiveException;
import io.sparknccl.internal.cuda.CudaDevices;
import io.sparknccl.internal.cuda.CudfMemory;
import io.sparknccl.internal.cuda.Kernels;
import io.sparknccl.internal.cuda.PinnedCopier;
import io.sparknccl.internal.rows.SourceDeclined;
import java.lang.reflect.Array;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Small things that cuDF's tables lack. */
public final class Tables {
  private Tables() {}

  /** Returns another reference to the same columns, which the caller closes. */
  public static Table share(Table table) {
    return of(columns(table));
  }

  /** Returns the rows of at least one table, in memory that no other table shares. */
  static Table copy(List<Table> tables) {
    if (tables.size() > 1) {
      return Table.concatenate(tables.toArray(Table[]::new));
    }
    try (Closer closer = new Closer()) {
      return new Table(
          columns(tables.get(0)).stream()
              .map(column -> closer.add(column.subVector(0)))
              .toArray(ColumnVector[]::new));
    }
  }

  /** The address of a column's buffer, or 0 where it has none. */
  public static long address(@Nullable BaseDeviceMemoryBuffer buffer) {
    return buffer == null ? 0 : buffer.getAddress();
  }

  /** The address of a column's values, or 0 if it has none. */
  public static long data(@Nullable ColumnView column) {
    return column == null || column.getRowCount() == 0 ? 0 : address(column.getData());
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

  /** Copies an array to new memory on the calling thread's GPU. */
  public static DeviceMemoryBuffer upload(long[] array, Closer closer) {
    DeviceMemoryBuffer buffer = closer.add(CudfMemory.allocate((long) Long.BYTES * array.length));
    PinnedCopier.use(
        Cuda.getDevice(), copier -> copier.upload(array, 0, array.length, buffer.getAddress()));
    return buffer;
  }

  /** Returns new memory, which the calling thread's stream clears. */
  public static DeviceMemoryBuffer zeros(long bytes, Closer closer) {
    DeviceMemoryBuffer buffer = closer.add(CudfMemory.allocate(bytes));
    CudaDevices.zero(buffer.getAddress(), bytes);
    return buffer;
  }

  /** Returns a column without nulls that shares the start of a buffer. */
  public static ColumnVector column(DType type, int rows, DeviceMemoryBuffer data, Closer closer) {
    data.incRefCount();
    return closer.add(new ColumnVector(type, rows, Optional.of(0L), data, null, null));
  }

  /** Returns the kernels of a file, or declines the source where they cannot be compiled. */
  public static Kernels kernels(Class<?> owner, String file) {
    try {
      return Kernels.of(Cuda.getDevice(), owner, file);
    } catch (CollectiveException e) {
      throw new SourceDeclined("a rank has no kernels. " + e.getMessage());
    }
  }

  /** Lends a table's columns. */
  public static List<ColumnVector> columns(Table table) {
    return IntStream.range(0, table.getNumberOfColumns()).mapToObj(table::getColumn).toList();
  }

  /** Returns a table that shares some columns, which the caller closes. */
  public static Table of(List<ColumnVector> columns) {
    return new Table(columns.toArray(ColumnVector[]::new));
  }

  /** Returns the rows of at least one table as one, or declines them if no table holds so many. */
  public static Table concatenate(List<Table> tables) {
    try {
      TableShape.checkJoinable(tables);
    } catch (IllegalArgumentException e) {
      throw new SourceDeclined(
          SourceDeclined.Obstacle.MEMORY, "a rank has too much. " + e.getMessage());
    }
    return tables.size() == 1 ? share(tables.get(0)) : copy(tables);
  }
}
