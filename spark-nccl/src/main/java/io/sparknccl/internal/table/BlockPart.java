package io.sparknccl.internal.table;

import static java.util.Objects.requireNonNull;

import ai.rapids.cudf.Cuda;
import ai.rapids.cudf.Table;
import io.sparknccl.internal.rows.BlockWriter;
import io.sparknccl.internal.rows.Layout;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A partition that the host holds as blocks.
 *
 * @param selection null for all rows and columns
 * @param lease under which the GPU keeps the partition for later calls; null if it should not
 */
public record BlockPart(
    int partition,
    Layout layout,
    Supplier<Iterator<byte[]>> blocks,
    @Nullable Selection selection,
    TableStore.@Nullable Lease lease)
    implements Part {
  private static final long MAX_TABLE_BYTES = 128L << 20;

  @Override
  public boolean isCached() {
    return lease != null;
  }

  @Override
  public void read(Output output) {
    TableStore.Key key = lease == null ? null : new TableStore.Key(lease, partition);
    try (Closer closer = new Closer()) {
      Optional<List<Table>> kept = key == null ? Optional.empty() : TableStore.borrow(key, closer);
      if (kept.isPresent()) {
        // Only a filter's or a projection's copies need room.
        output.reserve(kept.get().stream().mapToLong(Table::getDeviceMemorySize).max().orElse(0));
        kept.get().forEach(table -> select(table, output));
      } else {
        upload(output, key);
      }
    }
  }

  @SuppressWarnings("try") // What cannot be kept whole is freed early.
  private void upload(Output output, TableStore.@Nullable Key key) {
    long tableBytes = Math.min(MAX_TABLE_BYTES, output.budget() / 8);
    // The blocks, the table that is made of them, and what is selected from it.
    output.reserve(3 * (tableBytes + BlockWriter.TARGET_BYTES));
    List<Table> kept = new ArrayList<>();
    boolean keeping = key != null;
    try (Closer closer = new Closer()) {
      for (Iterator<byte[]> rest = blocks.get(); rest.hasNext(); ) {
        try (Table table = TableUpload.upload(layout, take(rest, tableBytes, output))) {
          keeping = keeping && TableStore.hasRoom();
          if (keeping) {
            kept.add(closer.add(Tables.share(table)));
          } else {
            closer.close();
          }
          select(table, output);
        }
      }
      if (keeping) {
        Cuda.DEFAULT_STREAM.sync();
        TableStore.keep(requireNonNull(key), kept);
      }
    }
  }

  /** Blocks from disk or from another executor are on the heap until they are uploaded. */
  private static List<byte[]> take(Iterator<byte[]> blocks, long tableBytes, Output output) {
    long limit = Math.min(tableBytes, Runtime.getRuntime().maxMemory() / 64);
    List<byte[]> taken = new ArrayList<>();
    long bytes = 0;
    do {
      output.checkRunning();
      taken.add(blocks.next());
      bytes += taken.get(taken.size() - 1).length;
    } while (bytes < limit && blocks.hasNext());
    output.count(bytes);
    return taken;
  }

  private void select(Table table, Output output) {
    if (selection == null) {
      output.add(table);
      return;
    }
    try (Table selected =
        Evaluator.select(selection, (int) table.getRowCount(), table::getColumn)) {
      output.add(selected);
    }
  }
}
