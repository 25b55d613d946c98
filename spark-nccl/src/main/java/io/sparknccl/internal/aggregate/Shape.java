package io.sparknccl.internal.aggregate;

import io.sparknccl.internal.rows.BlockColumn;
import io.sparknccl.internal.rows.VectorFields;
import java.io.Serializable;
import java.util.List;
import java.util.stream.IntStream;

/**
 * What ranks must know about a column before they can agree on buffers.
 *
 * @param rows how many are not null
 * @param length of the first of them; 1 for a scalar
 * @param otherLength a length that differs from the first, or the same if none does
 */
public record Shape(long rows, int length, int otherLength, boolean hasNullElements)
    implements Serializable {
  static final Shape NO_ROWS = new Shape(0, 0, 0, false);
  static final int LONGS = 4;

  static Shape read(long[] from, int at) {
    return new Shape(from[at], (int) from[at + 1], (int) from[at + 2], from[at + 3] != 0);
  }

  /** Reads a header of {@link Reduction#partial}. */
  public static List<Shape> readAll(long[] header) {
    return IntStream.range(0, header.length / LONGS)
        .mapToObj(i -> read(header, LONGS * i))
        .toList();
  }

  void write(long[] to, int at) {
    to[at] = rows;
    to[at + 1] = length;
    to[at + 2] = otherLength;
    to[at + 3] = hasNullElements ? 1 : 0;
  }

  /** Of one column of a block. */
  static Shape of(ColumnRule rule, BlockColumn column) {
    if (rule.form() == ColumnRule.Form.SCALAR) {
      return new Shape(column.rows() - column.nulls(), 1, 1, false);
    }
    boolean vectors = rule.form() == ColumnRule.Form.VECTOR;
    BlockColumn lists = vectors ? column.child(VectorFields.VALUES) : column;
    Shape shape = NO_ROWS;
    for (int row = 0; row < column.rows(); row++) {
      if (!column.isNull(row)) {
        boolean sparse =
            vectors
                && column.block().get(column.child(VectorFields.KIND).at(row))
                    != VectorFields.DENSE;
        int length =
            sparse
                ? column.block().getInt(column.child(VectorFields.SIZE).at(row))
                : lists.offset(row + 1) - lists.offset(row);
        shape = shape.plus(new Shape(1, length, length, false));
      }
    }
    return shape;
  }

  Shape plus(Shape other) {
    if (rows == 0 || other.rows == 0) {
      return rows == 0 ? other : this;
    }
    int odd =
        otherLength != length
            ? otherLength
            : other.length != length ? other.length : other.otherLength;
    return new Shape(rows + other.rows, length, odd, hasNullElements || other.hasNullElements);
  }
}
