package io.sparknccl.internal.table;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.DeviceMemoryBuffer;
import io.sparknccl.internal.cuda.CudfMemory;
import io.sparknccl.internal.rows.BlockColumn;
import io.sparknccl.internal.rows.Layout;
import java.math.BigInteger;
import java.util.Optional;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DecimalType;
import org.jspecify.annotations.Nullable;

/** A column of numbers that a kernel writes through output.cuh. */
public final class NumberColumn {
  private final Layout layout;
  private final int rows;
  private final OnError onError;
  private final Closer closer;
  private final DeviceMemoryBuffer data;
  private final DeviceMemoryBuffer validity;

  /** Allocates a column that lasts as long as the closer. */
  public NumberColumn(DataType type, int rows, OnError onError, Closer closer) {
    this.layout = Layout.ofColumn(type);
    this.rows = rows;
    this.onError = onError;
    this.closer = closer;
    this.data = closer.add(CudfMemory.allocate((long) rows * layout.kind().width()));
    this.validity = Tables.zeros(BlockColumn.validityBytes(rows, 1), closer);
  }

  /**
   * Runs a kernel with a thread for each row, whose last parameter is {@code OUTPUT}.
   *
   * @return nothing if a row needs Spark. It may then be run again
   */
  public Optional<ColumnVector> write(
      KernelFile file, String kernel, @Nullable Object... arguments) {
    DType type = CudfTypes.of(layout);
    DeviceMemoryBuffer report = Tables.zeros(2L * Integer.BYTES, closer);
    file.launch(
        kernel,
        rows,
        arguments,
        KernelFile.kindOf(type),
        largest(),
        onError.code(),
        data,
        validity,
        report);
    int[] found = Tables.download(report.getAddress(), new int[2]);
    long nulls = found[0];
    if (found[1] != 0) {
      return Optional.empty();
    } else if (nulls == 0) {
      return Optional.of(Tables.column(type, rows, data, closer));
    }
    data.incRefCount();
    validity.incRefCount();
    return Optional.of(
        closer.add(new ColumnVector(type, rows, Optional.of(nulls), data, validity, null)));
  }

  private BigInteger largest() {
    BigInteger bound =
        layout.type() instanceof DecimalType decimal
            ? BigInteger.TEN.pow(decimal.precision())
            : BigInteger.ONE.shiftLeft(Byte.SIZE * layout.kind().width() - 1);
    return bound.subtract(BigInteger.ONE);
  }
}
