package io.sparknccl.internal.stage.source;

import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.shims.Accelerator;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.stage.storage.Manifest;
import io.sparknccl.internal.stage.storage.PieceSummary;
import io.sparknccl.internal.table.KeptPart;
import io.sparknccl.internal.table.Part;
import java.nio.ByteBuffer;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.vectorized.ColumnarBatch;

/**
 * The RAPIDS Accelerator's tables. A pack job runs its plan and leaves them on the GPUs that made
 * them, until the job's RDD is freed. That RDD has only their sizes.
 */
public final class PluginSource implements TableSource {
  private static final long serialVersionUID = 1;
  private static final long NOT_KEPT = -1;

  private final Layout layout;
  private final transient RDD<byte[]> sizes;
  private final int rddId;

  private PluginSource(Layout layout, RDD<ColumnarBatch> batches) {
    this.layout = layout;
    this.sizes = ScalaBridge.mapPartitions(batches, byte[].class, this::keep);
    this.rddId = sizes.id();
  }

  /** Returns nothing unless the input's plan ends on the GPU. */
  public static Optional<PluginSource> of(Dataset<Row> input) {
    return input
        .sparkSession()
        .withActive(() -> Accelerator.batches(input.queryExecution().executedPlan()))
        .map(batches -> new PluginSource(Layout.of(input.schema()), batches));
  }

  /** What the pack job stores. */
  public RDD<byte[]> sizes() {
    return sizes;
  }

  public static PieceSummary.Maker<byte[], PieceSummary.Size> summaries() {
    return (piece, index) -> new PieceSummary.Size(ByteBuffer.wrap(piece).getLong());
  }

  public static boolean allKept(List<Manifest<PieceSummary.Size>> manifests) {
    return manifests.stream().noneMatch(manifest -> manifest.bytes() == NOT_KEPT);
  }

  @Override
  public List<Part> parts(List<Integer> partitions) {
    BlockLease lease = BlockLease.take(rddId, 0);
    return partitions.stream().<Part>map(p -> new KeptPart(p, lease)).toList();
  }

  private Iterator<byte[]> keep(Iterator<ColumnarBatch> batches) {
    KeptPart part = new KeptPart(TaskContext.getPartitionId(), BlockLease.take(rddId, 0));
    long bytes = part.keep(layout, batches).orElse(NOT_KEPT);
    return List.of(ByteBuffer.allocate(Long.BYTES).putLong(bytes).array()).iterator();
  }
}
