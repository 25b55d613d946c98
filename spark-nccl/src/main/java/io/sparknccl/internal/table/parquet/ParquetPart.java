package io.sparknccl.internal.table.parquet;

import ai.rapids.cudf.CudaFatalException;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.ParquetChunkedReader;
import ai.rapids.cudf.ParquetOptions;
import ai.rapids.cudf.Table;
import io.sparknccl.CollectiveException;
import io.sparknccl.internal.cuda.OutOfDeviceMemory;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.table.Evaluator;
import io.sparknccl.internal.table.Part;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.parquet.hadoop.metadata.BlockMetaData;
import org.jspecify.annotations.Nullable;

/** One split of a Parquet file, decoded on the GPU. */
public record ParquetPart(
    int partition, ParquetScan scan, ParquetScan.Split split, Configuration hadoop)
    implements Part {
  private static final long MAX_TABLE_BYTES = 512L << 20;

  /** Row groups are decoded together until they take this much memory. */
  private static final long EXCERPT_BYTES = 256L << 20;

  /** For a split of which no column is read. */
  private static final int ROWS_OF_CONSTANTS = 1 << 22;

  @Override
  public void read(Output output) {
    try {
      SplitFooter footer = SplitFooter.read(scan, split, hadoop);
      if (footer.schema().getFieldCount() == 0) {
        readNoColumns(footer, output);
        return;
      }
      long tableLimit = Math.max(1 << 20, Math.min(MAX_TABLE_BYTES, output.budget() / 4));
      List<Excerpt> excerpts = excerpts(footer, tableLimit, output.budget() / 8);
      output.reserve(excerpts.stream().mapToLong(e -> e.peakBytes(tableLimit)).max().orElse(0));
      for (Excerpt excerpt : excerpts) {
        decode(footer.columns(), excerpt, excerpt.tableLimit(tableLimit), output);
      }
    } catch (CudaFatalException e) {
      // No source can use this GPU any more.
      throw e;
    } catch (IOException | RuntimeException e) {
      output.checkRunning();
      Optional<CollectiveException> full = OutOfDeviceMemory.explain(e);
      if (full.isPresent()) {
        throw full.get();
      }
      // Spark's own reader knows what to do about a missing or damaged file.
      String why =
          e instanceof SourceDeclined known
              ? known.reason()
              : ExceptionUtils.getRootCauseMessage(e);
      throw new SourceDeclined("the GPU cannot read " + new Path(split.file()) + ": " + why);
    }
  }

  private static List<Excerpt> excerpts(SplitFooter footer, long tableLimit, long share) {
    List<Excerpt> excerpts = new ArrayList<>();
    for (BlockMetaData rowGroup : footer.rowGroups()) {
      if (excerpts.isEmpty()
          || excerpts.get(excerpts.size() - 1).peakBytes(tableLimit)
              >= Math.min(EXCERPT_BYTES, share)) {
        excerpts.add(new Excerpt(footer.schema()));
      }
      excerpts.get(excerpts.size() - 1).add(rowGroup);
    }
    return excerpts;
  }

  @SuppressWarnings("try") // Closing the reader twice is harmless.
  private void decode(ColumnMatch columns, Excerpt excerpt, long tableLimit, Output output)
      throws IOException {
    Path path = new Path(split.file());
    ParquetOptions options =
        ParquetOptions.builder().withTimeUnit(DType.TIMESTAMP_MICROSECONDS).build();
    long rows = 0;
    try (DeviceFile file = DeviceFile.upload(excerpt, path.getFileSystem(hadoop), path, output);
        ParquetChunkedReader reader = new ParquetChunkedReader(tableLimit, options, file)) {
      for (boolean more = reader.hasNext(); more; ) {
        try (Table table = reader.readChunk()) {
          rows += table.getRowCount();
          more = reader.hasNext();
          if (!more) {
            // It holds the file's pages, which the work on the last table has no use for.
            reader.close();
          }
          select(columns, table, (int) table.getRowCount(), output);
        }
      }
    }
    if (rows != excerpt.rows()) {
      throw new SourceDeclined("cuDF found " + rows + " rows where there are " + excerpt.rows());
    }
  }

  private void readNoColumns(SplitFooter footer, Output output) {
    output.reserve(output.budget() / 4);
    long rows = footer.rowGroups().stream().mapToLong(BlockMetaData::getRowCount).sum();
    for (long left = rows; left > 0; left -= ROWS_OF_CONSTANTS) {
      select(footer.columns(), null, (int) Math.min(left, ROWS_OF_CONSTANTS), output);
    }
  }

  private void select(ColumnMatch columns, @Nullable Table table, int rows, Output output) {
    try (DecodedColumns inputs = new DecodedColumns(columns, table, rows, split.partitionValues());
        Table selected = Evaluator.select(scan.selection(), rows, inputs::get)) {
      output.add(selected);
    }
  }
}
