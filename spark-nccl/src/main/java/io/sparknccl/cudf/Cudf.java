package io.sparknccl.cudf;

import ai.rapids.cudf.Table;
import io.sparknccl.Batch;
import io.sparknccl.internal.rows.BlockBatch;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.table.DeviceBatch;
import io.sparknccl.internal.table.TableDownload;
import io.sparknccl.internal.table.TableUpload;
import java.util.List;
import org.apache.spark.sql.types.StructType;

/**
 * Moves batches to and from the calling rank's GPU.
 *
 * <p>Types map as in the RAPIDS Accelerator: a decimal takes the narrowest of cuDF's three that
 * holds its precision, binary is a list of {@code UINT8}, a map is a list of structs of key and
 * value, timestamps count microseconds, and intervals are {@code INT32} months or {@code INT64}
 * microseconds. An ML vector is a struct of type (0 sparse, 1 dense), size, indices and values.
 */
public final class Cudf {
  private Cudf() {}

  /**
   * Copies a batch that has at least one column. The caller closes the table. A rank's rows from
   * the files or cache source are on the GPU already, and never cross the bus.
   */
  public static Table copyToTable(Batch batch) {
    StructType schema = batch.schema();
    if (schema.isEmpty()) {
      throw new IllegalArgumentException("Invalid batch: a cuDF table needs at least one column.");
    }
    if (batch instanceof DeviceBatch onDevice) {
      return onDevice.copyToTable();
    }
    List<byte[]> blocks =
        batch instanceof BlockBatch stored ? stored.blocks() : BlockBatch.blocksOf(batch, schema);
    return TableUpload.upload(Layout.of(schema), blocks);
  }

  /**
   * Downloads a table, which stays the caller's.
   *
   * @throws IllegalArgumentException if a column's type is not the one that the schema maps to
   */
  public static Batch copyToBatch(StructType schema, Table table) {
    int threads = Runtime.getRuntime().availableProcessors();
    return new BlockBatch(
        schema, TableDownload.download(Layout.of(schema), List.of(table), threads));
  }
}
