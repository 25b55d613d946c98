package io.sparknccl.internal.rows;

import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.spark.sql.types.AtomicType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarArray;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.apache.spark.sql.vectorized.ColumnarMap;
import org.apache.spark.unsafe.types.UTF8String;
import org.jspecify.annotations.Nullable;

/** A column of a block as one of Spark's vectors, in place. It serves atomic types only. */
public final class BlockVector extends ColumnVector {
  private final BlockColumn column;
  private final ByteBuffer block;
  private final int dataAt;

  BlockVector(BlockColumn column) {
    super(column.layout().type());
    this.column = column;
    this.block = column.block();
    this.dataAt = column.dataAt();
  }

  /**
   * Whether a schema's blocks can be read as vectors. Spark's nested vectors lack methods that some
   * of its expressions call, so nested types are read as rows.
   */
  public static boolean serves(StructType schema) {
    return !schema.isEmpty()
        && Arrays.stream(schema.fields()).allMatch(field -> field.dataType() instanceof AtomicType);
  }

  public static ColumnarBatch batch(Layout layout, byte[] block) {
    BlockColumn root = BlockColumn.parse(layout, block);
    return new ColumnarBatch(
        root.children().stream().map(BlockVector::new).toArray(ColumnVector[]::new), root.rows());
  }

  @Override
  public void close() {}

  @Override
  public boolean hasNull() {
    return column.nulls() > 0;
  }

  @Override
  public int numNulls() {
    return column.nulls();
  }

  @Override
  public boolean isNullAt(int row) {
    return column.isNull(row);
  }

  @Override
  public boolean getBoolean(int row) {
    return block.get(dataAt + row) != 0;
  }

  @Override
  public byte getByte(int row) {
    return block.get(dataAt + row);
  }

  @Override
  public short getShort(int row) {
    return block.getShort(dataAt + Short.BYTES * row);
  }

  @Override
  public int getInt(int row) {
    return block.getInt(dataAt + Integer.BYTES * row);
  }

  @Override
  public long getLong(int row) {
    return block.getLong(dataAt + Long.BYTES * row);
  }

  @Override
  public float getFloat(int row) {
    return block.getFloat(dataAt + Float.BYTES * row);
  }

  @Override
  public double getDouble(int row) {
    return block.getDouble(dataAt + Double.BYTES * row);
  }

  @Override
  public @Nullable Decimal getDecimal(int row, int precision, int scale) {
    if (isNullAt(row)) {
      return null;
    }
    return switch (column.layout().kind()) {
      case DECIMAL32 -> Decimal.createUnsafe(getInt(row), precision, scale);
      case DECIMAL64 -> Decimal.createUnsafe(getLong(row), precision, scale);
      default -> Decimal.apply(Decimals.get(column, row), precision, scale);
    };
  }

  @Override
  public @Nullable UTF8String getUTF8String(int row) {
    int from = column.offset(row);
    return isNullAt(row)
        ? null
        : UTF8String.fromBytes(
            block.array(), block.arrayOffset() + dataAt + from, column.offset(row + 1) - from);
  }

  @Override
  public byte @Nullable [] getBinary(int row) {
    return isNullAt(row) ? null : BlockReader.bytes(column, row);
  }

  @Override
  public ColumnarArray getArray(int row) {
    throw notNested();
  }

  @Override
  public ColumnarMap getMap(int row) {
    throw notNested();
  }

  @Override
  public ColumnVector getChild(int field) {
    throw notNested();
  }

  private UnsupportedOperationException notNested() {
    return new UnsupportedOperationException(dataType().simpleString() + " has no children");
  }
}
