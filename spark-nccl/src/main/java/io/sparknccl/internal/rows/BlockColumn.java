package io.sparknccl.internal.rows;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;

/**
 * One column of a block, in place.
 *
 * <p>A block starts with three little-endian ints for each column, parents before children: rows,
 * nulls and data bytes. Then come each column's validity bits (if it has nulls), offsets (if its
 * kind has them) and data, each starting at a multiple of 64 bytes. A null struct has null fields,
 * and a null list or string is empty.
 */
public record BlockColumn(
    Layout layout,
    ByteBuffer block,
    int rows,
    int nulls,
    int validityAt,
    int offsetsAt,
    int dataAt,
    int dataBytes,
    List<BlockColumn> children) {
  static final int HEADER_BYTES = 3 * Integer.BYTES;

  /** Returns the struct column that is the whole block. */
  public static BlockColumn parse(Layout layout, byte[] block) {
    ByteBuffer bytes = ByteBuffer.wrap(block).order(ByteOrder.LITTLE_ENDIAN);
    return parse(layout, bytes, new int[] {(int) headerBytes(layout)});
  }

  public static int rowCount(byte[] block) {
    return ByteBuffer.wrap(block).order(ByteOrder.LITTLE_ENDIAN).getInt(0);
  }

  static long headerBytes(Layout layout) {
    return aligned(HEADER_BYTES * columnCount(layout));
  }

  public static long validityBytes(int rows, int nulls) {
    return nulls == 0 ? 0 : aligned((rows + 7L) / 8);
  }

  public static long offsetBytes(Layout layout, int rows) {
    return layout.kind().hasOffsets() ? aligned(Integer.BYTES * (rows + 1L)) : 0;
  }

  static long aligned(long bytes) {
    return (bytes + 63) & ~63L;
  }

  public boolean isNull(int row) {
    return nulls > 0 && (block.get(validityAt + (row >>> 3)) & (1 << (row & 7))) == 0;
  }

  public int offset(int row) {
    return block.getInt(offsetsAt + Integer.BYTES * row);
  }

  /** The position in the block of a fixed-width value. */
  public int at(int row) {
    return dataAt + row * layout.kind().width();
  }

  public BlockColumn child(int index) {
    return children.get(index);
  }

  private static long columnCount(Layout layout) {
    return 1 + layout.children().stream().mapToLong(BlockColumn::columnCount).sum();
  }

  private static BlockColumn parse(Layout layout, ByteBuffer bytes, int[] next) {
    int rows = bytes.getInt();
    int nulls = bytes.getInt();
    int dataBytes = bytes.getInt();
    int validityAt = next[0];
    int offsetsAt = validityAt + (int) validityBytes(rows, nulls);
    int dataAt = offsetsAt + (int) offsetBytes(layout, rows);
    next[0] = dataAt + (int) aligned(dataBytes);
    List<BlockColumn> children = new ArrayList<>();
    layout.children().forEach(child -> children.add(parse(child, bytes, next)));
    return new BlockColumn(
        layout, bytes, rows, nulls, validityAt, offsetsAt, dataAt, dataBytes, children);
  }
}
