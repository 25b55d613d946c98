package io.sparknccl.internal.rows;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Iterator;
import java.util.NoSuchElementException;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayBasedMapData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.GenericArrayData;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarArray;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.types.UTF8String;
import org.jspecify.annotations.Nullable;

/** Reads blocks as Spark's internal rows. */
public final class BlockReader {
  /**
   * An array of more bytes is read in place. Spark then needs twice its size in one piece, which a
   * heap that is split by the block and a copy may not have. Rows for the driver, which must be
   * serializable, are smaller.
   */
  private static final int MOST_COPIED_BYTES = 16 << 20;

  private BlockReader() {}

  /** Returns the rows of the blocks, made one at a time. */
  public static Iterator<InternalRow> rows(Layout layout, Iterator<byte[]> blocks) {
    return new Iterator<>() {
      private BlockColumn block = BlockColumn.parse(layout, BlockWriter.empty(layout));
      private int row;

      @Override
      public boolean hasNext() {
        while (row == block.rows() && blocks.hasNext()) {
          block = BlockColumn.parse(layout, blocks.next());
          row = 0;
        }
        return row < block.rows();
      }

      @Override
      public InternalRow next() {
        if (!hasNext()) {
          throw new NoSuchElementException();
        }
        return struct(block, row++);
      }
    };
  }

  /** As {@link #rows}, but faster where it can be: a row is valid only until the next is read. */
  public static Iterator<InternalRow> views(StructType schema, Iterator<byte[]> blocks) {
    Layout layout = Layout.of(schema);
    return BlockVector.serves(schema)
        ? Iterators.flatMap(blocks, block -> BlockVector.batch(layout, block).rowIterator())
        : rows(layout, blocks);
  }

  private static @Nullable Object value(BlockColumn column, int row) {
    if (column.isNull(row)) {
      return null;
    }
    ByteBuffer block = column.block();
    return switch (column.layout().kind()) {
      case NULL -> null;
      case BOOLEAN -> block.get(column.at(row)) != 0;
      case BYTE -> block.get(column.at(row));
      case SHORT -> block.getShort(column.at(row));
      case INT -> block.getInt(column.at(row));
      case LONG -> block.getLong(column.at(row));
      case FLOAT -> block.getFloat(column.at(row));
      case DOUBLE -> block.getDouble(column.at(row));
      case DECIMAL32, DECIMAL64, DECIMAL128 -> {
        DecimalType type = (DecimalType) column.layout().type();
        yield Decimal.apply(Decimals.get(column, row), type.precision(), type.scale());
      }
      case STRING -> UTF8String.fromBytes(bytes(column, row));
      case BINARY -> bytes(column, row);
      case LIST -> array(column.child(0), column.offset(row), column.offset(row + 1));
      case MAP -> {
        BlockColumn entries = column.child(0);
        int from = column.offset(row);
        int to = column.offset(row + 1);
        yield new ArrayBasedMapData(
            array(entries.child(0), from, to), array(entries.child(1), from, to));
      }
      case STRUCT -> struct(column, row);
    };
  }

  static byte[] bytes(BlockColumn column, int row) {
    int from = column.dataAt() + column.offset(row);
    return Arrays.copyOfRange(
        column.block().array(), from, column.dataAt() + column.offset(row + 1));
  }

  private static InternalRow struct(BlockColumn column, int row) {
    Object[] fields = new Object[column.children().size()];
    for (int i = 0; i < fields.length; i++) {
      fields[i] = value(column.child(i), row);
    }
    return new GenericInternalRow(fields);
  }

  private static ArrayData array(BlockColumn elements, int from, int to) {
    Layout.Kind kind = elements.layout().kind();
    // cuDF takes any byte but zero for true, so booleans are read one by one.
    if (kind.isPrimitive() && kind != Layout.Kind.BOOLEAN && elements.nulls() == 0) {
      if ((long) (to - from) * kind.width() > MOST_COPIED_BYTES) {
        return new ColumnarArray(new BlockVector(elements), from, to - from);
      }
      int start = Platform.BYTE_ARRAY_OFFSET + elements.at(from);
      return UnsafeArrayData.fromPrimitiveArray(
          elements.block().array(), start, to - from, kind.width());
    }
    Object[] values = new Object[to - from];
    for (int i = 0; i < values.length; i++) {
      values[i] = value(elements, from + i);
    }
    return new GenericArrayData(values);
  }
}
