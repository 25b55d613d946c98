package io.sparknccl.internal.table;

import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.DeviceMemoryBuffer;
import io.sparknccl.internal.cuda.CudaDevices;
import io.sparknccl.internal.cuda.CudfMemory;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.rows.VectorFields;

/**
 * Where a column of arrays of numbers, or of ML vectors, lies on the GPU. Each number is an
 * address, and 0 stands for a buffer that the column lacks. They are valid while the column is
 * open.
 *
 * @param kinds of vectors: 0 for sparse and 1 for dense
 * @param offsets where each row starts in {@code values}
 * @param indexOffsets where each sparse row starts in {@code indices}
 * @param count of all rows' values
 */
public record ListColumn(
    int rows,
    long validity,
    long kinds,
    long sizes,
    long sizeValidity,
    long indexOffsets,
    long indices,
    long offsets,
    long values,
    long valueValidity,
    long count) {
  /** The length of a column that has only nulls. */
  public static final int NO_LENGTH = -1;

  private static final String MALFORMED = "a vector is malformed";

  /** Takes numbers as lists of one value each, which have no offsets. */
  public static ListColumn ofScalars(ColumnView column) {
    int rows = (int) column.getRowCount();
    return new ListColumn(
        rows, Tables.validity(column), 0, 0, 0, 0, 0, 0, Tables.data(column), 0, rows);
  }

  /** Declines vectors with nulls inside them. */
  public static ListColumn of(ColumnView column) {
    try (Closer closer = new Closer()) {
      boolean vectors = column.getType().equals(DType.STRUCT);
      ColumnView lists =
          vectors ? closer.add(column.getChildColumnView(VectorFields.VALUES)) : column;
      ColumnView values = closer.add(lists.getChildColumnView(0));
      ColumnView kinds = vectors ? closer.add(column.getChildColumnView(VectorFields.KIND)) : null;
      ColumnView sizes = vectors ? closer.add(column.getChildColumnView(VectorFields.SIZE)) : null;
      ColumnView indexLists =
          vectors ? closer.add(column.getChildColumnView(VectorFields.INDICES)) : null;
      ColumnView indices = indexLists == null ? null : closer.add(indexLists.getChildColumnView(0));
      if (kinds != null
          && indices != null
          && (Math.max(kinds.getNullCount(), lists.getNullCount()) > column.getNullCount()
              || values.getNullCount() + indices.getNullCount() > 0)) {
        throw new SourceDeclined(MALFORMED);
      }
      return new ListColumn(
          (int) column.getRowCount(),
          Tables.validity(column),
          Tables.data(kinds),
          Tables.data(sizes),
          sizes == null ? 0 : Tables.validity(sizes),
          indexLists == null ? 0 : Tables.address(indexLists.getOffsets()),
          Tables.data(indices),
          Tables.address(lists.getOffsets()),
          Tables.data(values),
          Tables.validity(values),
          values.getRowCount());
    }
  }

  /**
   * Returns the one length of the rows that are not null. It declines rows that differ in length,
   * and sparse vectors whose indices do not ascend within it: the rows source says what is wrong.
   */
  public int length() {
    return inspect(false);
  }

  /** As {@link #length}, for doubles. It also declines NaN and infinities. */
  public int lengthIfFinite() {
    return inspect(true);
  }

  /** How many threads of a warp should share a row. */
  public int lanes() {
    return Integer.highestOneBit((int) Math.max(1, Math.min(32, count / rows)));
  }

  private int inspect(boolean finite) {
    try (DeviceMemoryBuffer buffer = CudfMemory.allocate(4L * Integer.BYTES)) {
      CudaDevices.zero(buffer.getAddress(), buffer.getLength());
      int lanes = finite || indices != 0 ? lanes() : 1;
      Tables.kernels(ListColumn.class, "lists.cu")
          .launch(
              "inspect",
              (long) rows * lanes,
              rows,
              lanes,
              validity,
              kinds,
              sizes,
              sizeValidity,
              indexOffsets,
              indices,
              offsets,
              finite ? values : 0,
              buffer.getAddress());
      int[] found = Tables.download(buffer.getAddress(), new int[4]);
      int longest = found[0];
      int shortest = ~found[1];
      if (found[2] != 0) {
        throw new SourceDeclined(MALFORMED);
      } else if (found[3] != 0) {
        throw new SourceDeclined("a value is not finite");
      }
      return shortest == NO_LENGTH ? NO_LENGTH : commonLength(shortest, longest);
    }
  }

  /** Returns the length that two sets of rows share, or declines them. */
  public static int commonLength(int one, int other) {
    if (one != other && one != NO_LENGTH && other != NO_LENGTH) {
      throw new SourceDeclined("a column's values differ in length");
    }
    return Math.max(one, other);
  }
}
