package io.sparknccl.internal.table.parquet;

import static java.util.Objects.requireNonNull;

import ai.rapids.cudf.CudaFatalException;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.ParquetChunkedReader;
import ai.rapids.cudf.ParquetOptions;
import ai.rapids.cudf.Table;
import io.sparknccl.CollectiveException;
import io.sparknccl.internal.cuda.OutOfDeviceMemory;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.table.Evaluator;
import io.sparknccl.internal.table.Part;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Consumer;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.parquet.hadoop.metadata.BlockMetaData;
import org.jspecify.annotations.Nullable;

/**
 * Consecutive splits of Parquet files, decoded on the GPU. A call of cuDF costs over a millisecond
 * that no other thread can overlap, so splits that are alike share one.
 */
public record ParquetPart(
    int partition, ParquetScan scan, List<ParquetScan.Split> splits, Configuration hadoop)
    implements Part {
  private static final long MAX_TABLE_BYTES = 512L << 20;

  /** Row groups are decoded together until they take this much memory. */
  private static final long EXCERPT_BYTES = 384L << 20;

  /** For splits of which no column is read. */
  private static final int ROWS_OF_CONSTANTS = 1 << 22;

  @Override
  public void read(Output output) {
    long tableLimit = Math.max(1 << 20, Math.min(MAX_TABLE_BYTES, output.budget() / 4));
    // Each step reserves the whole peak when it first needs more than an upload's room.
    List<Consumer<Runnable>> steps = new ArrayList<>();
    long peak = 0;
    long firstUpload = 0;
    for (List<SplitFooter> alike :
        Runs.of(footers(output), f -> List.of(f.schema(), f.split().partitionValues()))) {
      SplitFooter first = alike.get(0);
      if (first.schema().getFieldCount() == 0) {
        peak = Math.max(peak, output.budget() / 4);
        alike.forEach(
            footer ->
                steps.add(
                    reserve -> {
                      reserve.run();
                      readNoColumns(footer, output);
                    }));
        continue;
      }
      for (Excerpt excerpt : excerpts(alike, tableLimit, output)) {
        peak = Math.max(peak, excerpt.peakBytes(tableLimit));
        firstUpload = steps.isEmpty() ? excerpt.dataEnd() : firstUpload;
        List<Path> files = excerpt.ranges().stream().map(Excerpt.Range::file).distinct().toList();
        steps.add(
            reserve ->
                declining(
                    files,
                    output,
                    () -> decode(first, excerpt, excerpt.tableLimit(tableLimit), reserve, output)));
      }
    }
    long share = peak;
    output.reserveAhead(firstUpload, share);
    steps.forEach(step -> step.accept(() -> output.reserve(share)));
  }

  private List<SplitFooter> footers(Output output) {
    Map<ParquetScan.Split, SplitFooter> read = Collections.synchronizedMap(new IdentityHashMap<>());
    CompletableFuture<?>[] all =
        splits.stream()
            .map(
                split ->
                    CompletableFuture.runAsync(
                        () ->
                            declining(
                                List.of(new Path(split.file())),
                                output,
                                () -> {
                                  output.checkRunning();
                                  read.put(split, SplitFooter.read(scan, split, hadoop));
                                }),
                        output.fileThreads()))
            .toArray(CompletableFuture<?>[]::new);
    try {
      CompletableFuture.allOf(all).join();
    } catch (CompletionException e) {
      throw ScalaBridge.rethrow(requireNonNull(e.getCause()));
    }
    return splits.stream().map(split -> requireNonNull(read.get(split))).toList();
  }

  private interface Step {
    void run() throws IOException;
  }

  /** Spark's own reader knows what to do about a missing, damaged or unusual file. */
  private static void declining(List<Path> files, Output output, Step step) {
    try {
      step.run();
    } catch (CudaFatalException e) {
      // No source can use this GPU any more.
      throw e;
    } catch (IOException | RuntimeException e) {
      output.checkRunning();
      Optional<CollectiveException> full = OutOfDeviceMemory.explain(e);
      if (full.isPresent()) {
        throw full.get();
      }
      String which = files.get(0) + (files.size() > 1 ? " or a file after it" : "");
      String why =
          e instanceof SourceDeclined known
              ? known.reason()
              : ExceptionUtils.getRootCauseMessage(e);
      throw new SourceDeclined("the GPU cannot read " + which + ": " + why);
    }
  }

  private static List<Excerpt> excerpts(List<SplitFooter> alike, long tableLimit, Output output) {
    long enough = Math.min(EXCERPT_BYTES, output.budget() / 8);
    List<Excerpt> excerpts = new ArrayList<>();
    for (SplitFooter footer : alike) {
      for (BlockMetaData rowGroup : footer.rowGroups()) {
        Excerpt last = excerpts.isEmpty() ? null : excerpts.get(excerpts.size() - 1);
        // Where cuDF has to divide an excerpt it is slower, and prints a warning.
        if (last == null
            || last.peakBytes(tableLimit) >= enough
            || !last.hasRoomFor(rowGroup, tableLimit)) {
          excerpts.add(new Excerpt(footer.schema()));
        }
        declining(
            List.of(footer.path()),
            output,
            () -> excerpts.get(excerpts.size() - 1).add(footer.path(), rowGroup));
      }
    }
    return excerpts;
  }

  @SuppressWarnings("try") // Closing the reader twice is harmless.
  private void decode(
      SplitFooter footer, Excerpt excerpt, long tableLimit, Runnable reserve, Output output)
      throws IOException {
    ParquetOptions options =
        ParquetOptions.builder().withTimeUnit(DType.TIMESTAMP_MICROSECONDS).build();
    long rows = 0;
    try (DeviceFile file = DeviceFile.upload(excerpt, hadoop, output);
        ParquetChunkedReader reader = new ParquetChunkedReader(tableLimit, options, file)) {
      // So far cuDF has only read the footer.
      reserve.run();
      for (boolean more = reader.hasNext(); more; ) {
        try (Table table = reader.readChunk()) {
          rows += table.getRowCount();
          more = reader.hasNext();
          if (!more) {
            // It holds the file's pages, which the work on the last table has no use for.
            reader.close();
          }
          select(footer, table, (int) table.getRowCount(), output);
        }
      }
    }
    if (rows != excerpt.rows()) {
      throw new SourceDeclined("cuDF found " + rows + " rows where there are " + excerpt.rows());
    }
  }

  private void readNoColumns(SplitFooter footer, Output output) {
    long rows = footer.rowGroups().stream().mapToLong(BlockMetaData::getRowCount).sum();
    for (long left = rows; left > 0; left -= ROWS_OF_CONSTANTS) {
      select(footer, null, (int) Math.min(left, ROWS_OF_CONSTANTS), output);
    }
  }

  private void select(SplitFooter footer, @Nullable Table table, int rows, Output output) {
    try (DecodedColumns inputs =
            new DecodedColumns(footer.columns(), table, rows, footer.split().partitionValues());
        Table selected = Evaluator.select(scan.selection(), rows, inputs::get)) {
      output.add(selected);
    }
  }
}
