package io.sparknccl.internal.rows;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;

/** Cuts rows into blocks. */
public final class BlockWriter {
  public static final int TARGET_BYTES = 4 << 20;
  private static final int MAX_ROWS = 1 << 22;

  private final Layout layout;
  private final long[] bytes = new long[1];
  private final ColumnWriter root;

  /** The header and the null masks, as they were when the values had {@link #measuredAt} bytes. */
  private long overhead;

  private long measuredAt;

  public BlockWriter(Layout layout) {
    this.layout = layout;
    this.root = new ColumnWriter(layout, bytes);
  }

  /** Returns the blocks of some rows, made one at a time. None is empty. */
  public static Iterator<byte[]> blocks(Layout layout, Iterator<InternalRow> rows) {
    BlockWriter writer = new BlockWriter(layout);
    BlockSizes sizes = new BlockSizes(TARGET_BYTES);
    // Every block pads every column, by several times the column's header.
    sizes.growBeyond(8L * BlockColumn.headerBytes(layout));
    return new Iterator<>() {
      @Override
      public boolean hasNext() {
        return rows.hasNext();
      }

      @Override
      public byte[] next() {
        long rowBytes;
        do {
          rowBytes = writer.append(rows.next());
          sizes.add(rowBytes);
        } while (writer.hasRoomFor(rowBytes, sizes.limit()) && rows.hasNext());
        return writer.drain();
      }
    };
  }

  /** Returns some rows of a struct column without nulls. The next call uses the same buffers. */
  public byte[] copy(ArrowColumn source, int from, int to) {
    root.appendRange(source, from, to);
    return drain();
  }

  /** Returns one block of any size. */
  public static byte[] block(Layout layout, List<InternalRow> rows) {
    BlockWriter writer = new BlockWriter(layout);
    rows.forEach(writer.root::appendStruct);
    return writer.drain();
  }

  /** Returns a block without rows. */
  public static byte[] empty(Layout layout) {
    return new BlockWriter(layout).drain();
  }

  /** Returns the row's bytes. */
  private long append(InternalRow row) {
    long before = bytes[0];
    root.appendStruct(row);
    return bytes[0] - before;
  }

  private boolean hasRoomFor(long rowBytes, int limit) {
    if (bytes[0] - measuredAt > limit / 4) {
      measuredAt = bytes[0];
      overhead = Math.min(size() - measuredAt, limit / 4);
    }
    return BlockSizes.fit(bytes[0] + overhead + rowBytes, limit) && root.rows() < MAX_ROWS;
  }

  private long size() {
    return BlockColumn.headerBytes(layout) + root.bodyBytes();
  }

  private byte[] drain() {
    long size = size();
    if (size > GrowingBytes.LIMIT) {
      throw GrowingBytes.tooLarge();
    }
    ByteBuffer block = ByteBuffer.allocate((int) size).order(ByteOrder.LITTLE_ENDIAN);
    root.drainTo(block, (int) BlockColumn.headerBytes(layout));
    bytes[0] = 0;
    overhead = 0;
    measuredAt = 0;
    return block.array();
  }
}
