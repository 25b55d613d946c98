package io.sparknccl.internal.table;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.Table;
import io.sparknccl.internal.comm.Memory;
import io.sparknccl.internal.comm.RangeSplitter;
import io.sparknccl.internal.comm.Region;
import io.sparknccl.internal.cuda.Address;
import io.sparknccl.internal.cuda.CudaDevices;
import io.sparknccl.internal.cuda.CudfMemory;
import io.sparknccl.internal.cuda.DeviceMemory;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.rows.SourceDeclined;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** A column whose numbers lie on the GPU row after row, with no nulls and no gaps. */
public final class DeviceMatrix implements AutoCloseable {
  private final Closer columns = new Closer();
  private final List<Region> chunks = new ArrayList<>();

  private DeviceMatrix() {}

  /** Returns nothing for no tables, and for a column in any other form. */
  static Optional<DeviceMatrix> of(Layout layout, List<Table> tables, int column, int width) {
    Layout number = layout;
    while (!number.children().isEmpty()) {
      number = number.child(number.children().size() - 1);
    }
    DeviceMatrix matrix = new DeviceMatrix();
    boolean plain = !tables.isEmpty() && number.kind().isPrimitive();
    try {
      for (int i = 0; plain && i < tables.size(); i++) {
        plain = matrix.add(tables.get(i).getColumn(column), width, number.kind().width());
      }
    } catch (RuntimeException | Error e) {
      matrix.close();
      if (e instanceof SourceDeclined) {
        return Optional.empty();
      }
      throw e;
    }
    if (!plain) {
      matrix.close();
    }
    return plain ? Optional.of(matrix) : Optional.empty();
  }

  /** Copies all the numbers to the start of some memory, and waits. */
  public void copyTo(Memory target, RangeSplitter threads) {
    CudaDevices.synchronize();
    long at = 0;
    for (Region chunk : chunks) {
      Region part = new Region(target, at, chunk.bytes());
      if (target instanceof DeviceMemory) {
        CudaDevices.copy(Address.of(chunk).address(), Address.of(part).address(), chunk.bytes());
      } else {
        threads.run(
            (int) ((chunk.bytes() + 63) / 64),
            (from, to) -> {
              long start = 64L * from;
              long bytes = Math.min(64L * to, chunk.bytes()) - start;
              chunk.slice(start, bytes).copyTo(part.slice(start, bytes));
            });
      }
      at += chunk.bytes();
    }
    CudaDevices.synchronize();
  }

  @Override
  public void close() {
    columns.close();
  }

  private boolean add(ColumnVector column, int width, int bytesEach) {
    long count = column.getRowCount() * width;
    if (column.getRowCount() == 0) {
      return true;
    }
    boolean nested = column.getType().isNestedType();
    ListColumn lists = nested ? ListColumn.of(column) : ListColumn.ofScalars(column);
    // A sparse vector that has as many values as its size has them in a dense one's order.
    if (lists.validity() != 0
        || lists.valueValidity() != 0
        || lists.count() != count
        || (nested && lists.length() != width)) {
      return false;
    }
    columns.add(column.incRefCount());
    if (count > 0) {
      chunks.add(CudfMemory.region(lists.values(), count * bytesEach, () -> {}));
    }
    return true;
  }
}
