package io.sparknccl.internal.aggregate.gpu;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.DeviceMemoryBuffer;
import io.sparknccl.internal.aggregate.Measure;
import io.sparknccl.internal.cuda.CudaDevices;
import io.sparknccl.internal.cuda.CudfMemory;
import io.sparknccl.internal.table.Closer;
import io.sparknccl.internal.table.KernelFile;
import io.sparknccl.internal.table.Tables;

/**
 * Exact percentiles of grouped doubles, of which each stands for a number of rows; see
 * percentiles.cu.
 */
final class Percentiles {
  private static final KernelFile KERNELS = new KernelFile(Percentiles.class, "percentiles.cu");

  private Percentiles() {}

  static ColumnVector of(
      ColumnVector values, ColumnVector weights, Measure.Percentile measure, Totals totals) {
    double fraction = measure.fraction();
    Groups groups = totals.groups();
    long counts = Tables.data(totals.addWeights(values, weights));
    long bytes = (long) Long.BYTES * groups.count();
    int width = digitWidth(groups);
    long size = (long) groups.count() << width;
    long cells = size * groups.copies();
    DeviceMemoryBuffer results = totals.closer().add(CudfMemory.allocate(bytes));
    try (Closer scratch = new Closer()) {
      DeviceMemoryBuffer histograms = scratch.add(CudfMemory.allocate(Long.BYTES * cells));
      DeviceMemoryBuffer skipped = scratch.add(CudfMemory.allocate(bytes));
      DeviceMemoryBuffer[] keys = {Tables.zeros(bytes, scratch), Tables.zeros(bytes, scratch)};
      for (int upper = 0; upper < keys.length; upper++) {
        KERNELS.launch("start", groups.count(), groups.count(), counts, fraction, upper, skipped);
        for (int shift = Long.SIZE - width; shift >= 0; shift -= width) {
          CudaDevices.zero(histograms.getAddress(), Long.BYTES * cells);
          KERNELS.launch(
              "count_digits",
              groups.rows(),
              groups.arguments(),
              Tables.data(values),
              Tables.validity(values),
              Tables.data(weights),
              keys[upper],
              shift,
              width,
              histograms);
          Totals.KERNELS.launch("collapse", cells - size, cells, size, false, histograms);
          KERNELS.launch(
              "settle_digit",
              groups.count(),
              groups.count(),
              width,
              histograms,
              skipped,
              keys[upper]);
        }
      }
      KERNELS.launch(
          "interpolate",
          groups.count(),
          groups.count(),
          counts,
          fraction,
          measure.addsDifference(),
          keys,
          results);
    }
    return Tables.column(DType.FLOAT64, groups.count(), results, totals.closer());
  }

  /** The most bits for which the histograms are no larger than the rows, or are small anyway. */
  private static int digitWidth(Groups groups) {
    long room =
        Math.max(groups.rows(), 1 << 16) / ((long) Math.max(1, groups.count()) * groups.copies());
    return room >= 1 << 8 ? 8 : room >= 1 << 4 ? 4 : room >= 1 << 2 ? 2 : 1;
  }
}
