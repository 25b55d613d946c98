package io.sparknccl.internal.stage.source;

import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.FailureException;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.stage.storage.Stored;
import io.sparknccl.internal.table.BlockPart;
import io.sparknccl.internal.table.Part;
import io.sparknccl.internal.table.Selection;
import io.sparknccl.internal.table.TableStore;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A cached table, as ranks read it: from their GPU where it has a partition, and otherwise from the
 * host's copy, wherever that is.
 *
 * @param generation counts the times that the table's rows were dropped
 */
public record CacheSource(
    Stored<byte[]> blocks, int generation, Layout layout, @Nullable Selection selection)
    implements TableSource {
  @Override
  public List<Part> parts(List<Integer> partitions) {
    TableStore.Lease lease = lease();
    return partitions.stream()
        .<Part>map(p -> new BlockPart(p, layout, () -> read(p), selection, lease))
        .toList();
  }

  /** Returns the lease under which this executor's GPU keeps the table. */
  public TableStore.Lease lease() {
    return BlockLease.take(blocks.rddId(), generation);
  }

  private Iterator<byte[]> read(int partition) {
    return blocks
        .read(partition)
        .map(Stored::unpadded)
        .orElseThrow(
            () ->
                new FailureException(
                    Failure.Kind.LOST, "partition " + partition + " of a cached table is gone"));
  }
}
