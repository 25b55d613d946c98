package io.sparknccl.internal.python;

import io.sparknccl.internal.comm.Memory;
import io.sparknccl.internal.rows.BlockColumn;
import io.sparknccl.internal.rows.Decimals;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.rows.VectorFields;
import java.util.Arrays;
import java.util.Optional;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.mllib.linalg.VectorUDT;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.BooleanType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StructField;

/**
 * A column that makes an array of numbers, row after row. Decimals become doubles.
 *
 * @param isWide whether its rows are arrays or vectors
 */
record NumberRows(String name, Layout.Kind number, boolean isWide, boolean isVectors) {
  /** Sparse rows are made dense in pieces of at most this many doubles. */
  private static final int PIECE = 1 << 16;

  static Optional<NumberRows> of(StructField field) {
    DataType type = field.dataType();
    boolean vectors = type.equals(SQLDataTypes.VectorType()) || type instanceof VectorUDT;
    DataType number =
        vectors
            ? DataTypes.DoubleType
            : type instanceof ArrayType array ? array.elementType() : type;
    return number instanceof NumericType || number instanceof BooleanType
        ? Optional.of(
            new NumberRows(
                field.name(), Layout.ofColumn(number).kind(), !number.equals(type), vectors))
        : Optional.empty();
  }

  String numpyType() {
    return switch (number) {
      case BOOLEAN -> "bool";
      case BYTE, SHORT, INT, LONG -> "int" + Byte.SIZE * number.width();
      default -> "float" + Byte.SIZE * bytesEach();
    };
  }

  /** The length of a wide row, or -1 if it is null. */
  int length(BlockColumn column, int row) {
    if (column.isNull(row)) {
      return -1;
    } else if (isSparse(column, row)) {
      BlockColumn sizes = column.child(VectorFields.SIZE);
      return sizes.block().getInt(sizes.at(row));
    }
    return lists(column).offset(row + 1) - lists(column).offset(row);
  }

  /** Checks a block's rows, and writes them to their place in the whole array. */
  void copy(BlockColumn column, int width, long firstRow, Memory target) {
    BlockColumn values = isWide ? lists(column).child(0) : column;
    if (column.nulls() > 0 || values.nulls() > 0) {
      throw invalid("it has a null. Filter or fill the nulls, or use rank.arrow()");
    }
    boolean dense = true;
    for (int row = 0; isWide && row < column.rows(); row++) {
      if (length(column, row) != width) {
        throw invalid(
            "it has a row of length %d and one of length %d. Use rank.arrow()"
                .formatted(width, length(column, row)));
      }
      dense &= !isSparse(column, row);
    }
    long at = firstRow * width * bytesEach();
    if (!dense) {
      copyVectors(column, width, at, target);
    } else if (number.isPrimitive()) {
      target.copyFrom(at, values.block().array(), values.dataAt(), values.dataBytes());
    } else {
      double[] converted = new double[values.rows()];
      Arrays.setAll(converted, i -> Decimals.get(values, i).doubleValue());
      target.copyFrom(at, converted, 0, converted.length);
    }
  }

  private void copyVectors(BlockColumn column, int width, long at, Memory target) {
    BlockColumn lists = lists(column);
    BlockColumn indexLists = column.child(VectorFields.INDICES);
    long total = (long) column.rows() * width;
    double[] piece = new double[(int) Math.min(PIECE, total)];
    long written = 0;
    long next = 0;
    for (int row = 0; row < column.rows(); row++) {
      int count = lists.offset(row + 1) - lists.offset(row);
      boolean sparse = isSparse(column, row);
      if (sparse && indexLists.offset(row + 1) - indexLists.offset(row) != count) {
        throw invalid("a sparse vector is malformed");
      }
      for (int i = 0; i < count; i++) {
        int index =
            sparse ? column.block().getInt(indexLists.child(0).at(indexLists.offset(row) + i)) : i;
        long position = (long) row * width + index;
        if (index < 0 || index >= width || position < next) {
          throw invalid("a sparse vector is malformed");
        }
        while (position >= written + piece.length) {
          written += flush(piece, piece.length, at + Double.BYTES * written, target);
        }
        piece[(int) (position - written)] =
            column.block().getDouble(lists.child(0).at(lists.offset(row) + i));
        next = position + 1;
      }
    }
    while (written < total) {
      int count = (int) Math.min(piece.length, total - written);
      written += flush(piece, count, at + Double.BYTES * written, target);
    }
  }

  private static int flush(double[] piece, int count, long at, Memory target) {
    target.copyFrom(at, piece, 0, count);
    Arrays.fill(piece, 0);
    return count;
  }

  private int bytesEach() {
    return number.isPrimitive() ? number.width() : Double.BYTES;
  }

  private BlockColumn lists(BlockColumn column) {
    return isVectors ? column.child(VectorFields.VALUES) : column;
  }

  private boolean isSparse(BlockColumn column, int row) {
    return isVectors
        && column.block().get(column.child(VectorFields.KIND).at(row)) != VectorFields.DENSE;
  }

  private IllegalArgumentException invalid(String reason) {
    return new IllegalArgumentException(
        "Cannot make an array of column `" + name + "`: " + reason + ".");
  }
}
