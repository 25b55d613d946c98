package io.sparknccl.internal.python;

import io.sparknccl.Communicator;
import io.sparknccl.internal.comm.Memory;
import io.sparknccl.internal.comm.RangeSplitter;
import io.sparknccl.internal.cuda.DeviceMemory;
import io.sparknccl.internal.cuda.DevicePool;
import io.sparknccl.internal.nccl.NcclBackend;
import io.sparknccl.internal.rows.BlockBatch;
import io.sparknccl.internal.rows.StoredBatch;
import io.sparknccl.internal.table.DeviceBatch;
import io.sparknccl.internal.table.DeviceMatrix;
import java.util.Optional;

/** What a Python function needs of its rank's GPU. Ranks on TCP never load this class. */
final class RankGpu {
  private RankGpu() {}

  /** Returns the GPU's number, having left its unused memory to the worker. */
  static int share(Communicator comm) {
    DevicePool.trimNow();
    return device(comm);
  }

  static Memory open(Communicator comm, byte[] handle) {
    return DeviceMemory.open(device(comm), handle);
  }

  /**
   * Copies a column straight from the GPU, and returns false if it does not lie there as a matrix.
   */
  static boolean copy(
      StoredBatch rows, int column, int width, Memory target, RangeSplitter threads) {
    Optional<DeviceMatrix> found =
        rows instanceof DeviceBatch batch ? batch.matrix(column, width) : Optional.empty();
    if (found.isPresent()) {
      try (DeviceMatrix matrix = found.get()) {
        matrix.copyTo(target, threads);
      }
    }
    return found.isPresent();
  }

  /** Returns a column's rows without the others, if they are on the GPU. */
  static Optional<BlockBatch> download(StoredBatch rows, int column) {
    return rows instanceof DeviceBatch batch ? batch.download(column) : Optional.empty();
  }

  private static int device(Communicator comm) {
    return ((NcclBackend) NcclBackend.communicator(comm).transportThread().backend()).device();
  }
}
