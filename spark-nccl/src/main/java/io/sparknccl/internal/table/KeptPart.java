package io.sparknccl.internal.table;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.Cuda;
import ai.rapids.cudf.Table;
import io.sparknccl.internal.nccl.GpuStack;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.shims.Accelerator;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.IntStream;
import org.apache.spark.sql.vectorized.ColumnarBatch;

/** A partition that the RAPIDS Accelerator has made, which is on one GPU and nowhere else. */
public record KeptPart(int partition, TableStore.Lease lease) implements Part {
  /**
   * Keeps the partition on this executor's GPU, and returns its bytes. Returns nothing if there is
   * no room, which the Accelerator could not take back, or if the columns are not as ours.
   */
  public OptionalLong keep(Layout layout, Iterator<ColumnarBatch> batches) {
    GpuStack.loadNccl();
    // The last call's tables may still be there.
    TableStore.sweep();
    List<Table> tables = new ArrayList<>();
    try (Closer closer = new Closer()) {
      while (batches.hasNext()) {
        try (ColumnarBatch batch = batches.next()) {
          if (batch.numRows() > 0) {
            Table table = closer.add(Tables.of(columns(batch)));
            if (!TableStore.hasRoom() || !suits(layout, table)) {
              return OptionalLong.empty();
            }
            tables.add(table);
          }
        }
      }
      // The rank reads them on other streams.
      Cuda.DEFAULT_STREAM.sync();
      TableStore.keep(new TableStore.Key(lease, partition), tables);
      return OptionalLong.of(tables.stream().mapToLong(Table::getDeviceMemorySize).sum());
    }
  }

  @Override
  public void read(Output output) {
    try (Closer closer = new Closer()) {
      List<Table> tables =
          TableStore.borrow(new TableStore.Key(lease, partition), closer)
              .orElseThrow(
                  () -> new SourceDeclined("a rank did not start on the GPU that has its tables"));
      output.reserve(tables.stream().mapToLong(Table::getDeviceMemorySize).max().orElse(0));
      tables.forEach(output::add);
    }
  }

  private static List<ColumnVector> columns(ColumnarBatch batch) {
    return IntStream.range(0, batch.numCols())
        .mapToObj(index -> (ColumnVector) Accelerator.column(batch, index))
        .toList();
  }

  private static boolean suits(Layout layout, Table table) {
    try {
      CudfTypes.check(layout, table);
    } catch (IllegalArgumentException e) {
      return false;
    }
    return Tables.columns(table).stream().noneMatch(CudfTypes::isLargeStrings);
  }
}
