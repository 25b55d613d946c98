package io.sparknccl.internal.table;

import ai.rapids.cudf.Table;
import io.sparknccl.CollectiveException;
import io.sparknccl.internal.cuda.DevicePool;
import io.sparknccl.internal.cuda.OutOfDeviceMemory;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rows.BlockBatch;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.rows.StoredBatch;
import java.util.List;
import java.util.Optional;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * A rank's rows on its GPU. They move to the host for good if the GPU runs short, so that they
 * never take memory that the user's function needs. Thread-safe.
 */
public final class DeviceBatch implements StoredBatch, AutoCloseable {
  private final StructType schema;
  private final Layout layout;
  private final int threads;
  private final long rowCount;
  private final boolean cached;
  private final Runnable removeEvictor;
  private List<Table> tables;
  private @Nullable List<byte[]> blocks;
  private boolean closed;

  private DeviceBatch(StructType schema, List<Table> tables, boolean cached, int threads) {
    this.schema = schema;
    this.cached = cached;
    this.layout = Layout.of(schema);
    this.threads = threads;
    this.tables = tables;
    this.rowCount = tables.stream().mapToLong(Table::getRowCount).sum();
    this.removeEvictor = DevicePool.addEvictor(this::evict);
  }

  /** Reads all of a rank's rows. Every rank calls it. */
  public static DeviceBatch read(StructType schema, Chunks chunks, int threads) {
    try (Closer closer = new Closer()) {
      List<Table> tables =
          chunks.map(table -> closer.add(Tables.share(table))).values().stream()
              .flatMap(List::stream)
              .map(Tables::share)
              .toList();
      return new DeviceBatch(schema, tables, chunks.areCached(), threads);
    }
  }

  /** Returns a table of all the rows, which the caller may change and must close. */
  public Table copyToTable() {
    try (Closer closer = new Closer()) {
      List<Table> held = hold(closer);
      if (!held.isEmpty()) {
        TableShape.checkJoinable(held);
        try {
          return Tables.copy(held);
        } catch (OutOfMemoryError e) {
          // The failed allocation has moved the rows to the host, from where they may still fit.
          if (OutOfDeviceMemory.explain(e).isEmpty()) {
            throw e;
          }
        }
      }
    }
    return TableUpload.upload(layout, blocks());
  }

  @Override
  public StructType schema() {
    return schema;
  }

  @Override
  public long rowCount() {
    return rowCount;
  }

  @Override
  public Iterable<Row> rows() {
    return new BlockBatch(schema, blocks()).rows();
  }

  @Override
  public synchronized List<byte[]> blocks() {
    if (blocks == null) {
      if (closed) {
        throw new IllegalStateException(
            "Cannot read these rows after their rank's function has returned: they are a cached table's, or too large for the heap.");
      }
      if (!fitsHeap()) {
        throw new CollectiveException(
            "Cannot bring a rank's %d bytes of rows to the heap, which has %d free. Use more ranks, or a larger spark.executor.memory."
                .formatted(bytes(), freeHeap()));
      }
      blocks = TableDownload.download(layout, tables, threads);
    }
    return blocks;
  }

  @Override
  public Optional<byte[]> head() {
    try (Closer closer = new Closer()) {
      List<Table> held = hold(closer);
      return held.isEmpty()
          ? StoredBatch.super.head()
          : held.stream()
              .filter(table -> table.getRowCount() > 0)
              .findFirst()
              .map(table -> TableDownload.firstRow(layout, table));
    }
  }

  /** Returns a column as rows of that many numbers, if it lies on the GPU in that form. */
  public Optional<DeviceMatrix> matrix(int column, int width) {
    try (Closer closer = new Closer()) {
      return DeviceMatrix.of(layout.child(column), hold(closer), column, width);
    }
  }

  /** Returns one column's rows on the host, unless the GPU has none. */
  public Optional<BlockBatch> download(int column) {
    try (Closer closer = new Closer()) {
      List<Table> own =
          hold(closer).stream().map(table -> new Table(table.getColumn(column))).toList();
      StructType one = new StructType().add(schema.fields()[column]);
      try (DeviceBatch part = new DeviceBatch(one, own, cached, threads)) {
        return own.isEmpty() ? Optional.empty() : Optional.of(new BlockBatch(one, part.blocks()));
      }
    }
  }

  /** A function may hold on to its rows after it returns, so the host gets a copy where it can. */
  public synchronized void outliveFunction() {
    if (!cached && fitsHeap()) {
      blocks = blocks();
    }
  }

  @Override
  public synchronized void close() {
    closed = true;
    removeEvictor.run();
    free();
  }

  @Override
  public String toString() {
    return "Batch of " + Messages.count(rowCount, "row") + " of " + schema.simpleString();
  }

  private synchronized List<Table> hold(Closer closer) {
    return tables.stream().map(table -> closer.add(Tables.share(table))).toList();
  }

  private synchronized boolean evict() {
    if (tables.isEmpty() || (blocks == null && !fitsHeap())) {
      return false;
    }
    blocks = blocks();
    free();
    return true;
  }

  private long bytes() {
    return tables.stream().mapToLong(Table::getDeviceMemorySize).sum();
  }

  /** Leaves a fifth of what is free to everything else. */
  private boolean fitsHeap() {
    long wanted = bytes() / 4 * 5;
    if (wanted > freeHeap() && wanted < Runtime.getRuntime().maxMemory()) {
      System.gc();
    }
    return wanted <= freeHeap();
  }

  private static long freeHeap() {
    Runtime heap = Runtime.getRuntime();
    return heap.maxMemory() - heap.totalMemory() + heap.freeMemory();
  }

  private void free() {
    tables.forEach(Table::close);
    tables = List.of();
  }
}
