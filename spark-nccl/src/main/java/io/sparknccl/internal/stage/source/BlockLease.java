package io.sparknccl.internal.stage.source;

import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.table.TableStore;
import org.apache.spark.SparkEnv;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManager;
import org.apache.spark.storage.RDDBlockId;
import org.apache.spark.storage.StorageLevel;

/**
 * A lease under which an executor's GPU keeps tables. It is an empty block among an RDD's own, so
 * whatever removes those, on any executor, also ends it. A block on disk is never evicted.
 */
record BlockLease(BlockManager manager, BlockId id) implements TableStore.Lease {
  /**
   * Returns this executor's.
   *
   * @param generation counts the times that the RDD's blocks were removed
   */
  static BlockLease take(int rddId, int generation) {
    BlockLease lease =
        new BlockLease(
            SparkEnv.get().blockManager(), new RDDBlockId(rddId, Integer.MAX_VALUE - generation));
    // Several tasks may be here at once.
    synchronized (BlockLease.class) {
      if (!lease.isValid()) {
        lease.manager.putSingle(
            lease.id, new byte[0], StorageLevel.DISK_ONLY(), false, ScalaBridge.tag(byte[].class));
      }
    }
    return lease;
  }

  @Override
  public boolean isValid() {
    return manager.getStatus(id).isDefined();
  }
}
