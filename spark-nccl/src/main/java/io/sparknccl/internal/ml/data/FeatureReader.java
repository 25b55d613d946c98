package io.sparknccl.internal.ml.data;

import static java.util.Objects.requireNonNull;

import io.sparknccl.internal.rows.UnsafeArrays;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/**
 * Reads and checks the features of one row at a time, as numbers that lie in a byte array. Those
 * are doubles, unless dense rows are to be floats.
 */
final class FeatureReader {
  private static final long EXPONENT = 0x7ff0000000000000L;
  private static final int FLOAT_EXPONENT = 0x7f800000;

  private final TrainingColumns columns;
  private final boolean vectors;
  private final boolean floats;
  private int size = -1;
  private int @Nullable [] indices;
  private byte[] bytes = {};
  private int start;
  private int count;
  private boolean converted;

  FeatureReader(TrainingColumns columns, DataType type) {
    this.columns = columns;
    this.vectors = !(type instanceof ArrayType);
    this.floats = type instanceof ArrayType array && array.elementType() instanceof FloatType;
  }

  void read(InternalRow row) {
    if (row.isNullAt(0)) {
      throw invalid("value null", "Vectors MUST NOT be Null");
    }
    // A vector is its kind (0 for sparse), size, indices and values.
    InternalRow vector = vectors ? row.getStruct(0, 4) : null;
    ArrayData values = vector == null ? row.getArray(0) : vector.getArray(3);
    boolean sparse = vector != null && vector.getByte(0) == 0;
    count = values.numElements();
    int length = sparse ? requireNonNull(vector).getInt(1) : count;
    if (length < 0 || (length == 0 && !columns.keepsEmpty())) {
      throw invalid("vector of size " + length, "there must be a feature");
    }
    if (size >= 0 && length != size) {
      throw columns.sizesDiffer(length, size);
    }
    size = length;
    indices = sparse ? checked(requireNonNull(vector).getArray(2).toIntArray()) : null;
    boolean narrow = !sparse && columns.valueBytes() == Float.BYTES;
    locate(values, narrow);
    if (!(narrow ? areFiniteFloats() : areFiniteDoubles())) {
      refuse(values, narrow);
    }
  }

  /** The size of every row so far. */
  int size() {
    return size;
  }

  /** Null for a dense row. */
  int @Nullable [] indices() {
    return indices;
  }

  /** Holds {@link #count} numbers from {@link #start}. */
  byte[] bytes() {
    return bytes;
  }

  int start() {
    return start;
  }

  int count() {
    return count;
  }

  /** Whether {@link #bytes} is a copy, and not the input's own array. */
  boolean isConverted() {
    return converted;
  }

  private void locate(ArrayData values, boolean narrow) {
    for (int i = 0, end = UnsafeArrays.mayHaveNulls(values) ? count : 0; i < end; i++) {
      if (values.isNullAt(i)) {
        throw notFinite("null", i);
      }
    }
    if (floats == narrow
        && values instanceof UnsafeArrayData array
        && array.getBaseObject() instanceof byte[] own) {
      converted = false;
      bytes = own;
      start = (int) (UnsafeArrays.valuesAt(array) - Platform.BYTE_ARRAY_OFFSET);
      return;
    }
    int length = Math.multiplyExact(narrow ? Float.BYTES : Double.BYTES, count);
    bytes = converted && bytes.length >= length ? bytes : new byte[length];
    converted = true;
    start = 0;
    for (int i = 0; i < count; i++) {
      if (narrow) {
        Platform.putFloat(bytes, Platform.BYTE_ARRAY_OFFSET + 4L * i, (float) valueAt(values, i));
      } else {
        Platform.putDouble(bytes, Platform.BYTE_ARRAY_OFFSET + 8L * i, valueAt(values, i));
      }
    }
  }

  private double valueAt(ArrayData values, int i) {
    return floats ? values.getFloat(i) : values.getDouble(i);
  }

  /**
   * This loop is most of a pack's time, so it has no branch: a full exponent carries into the sign.
   */
  private boolean areFiniteDoubles() {
    byte[] base = bytes;
    long first = Platform.BYTE_ARRAY_OFFSET + (long) start;
    long carries = 0;
    for (int i = 0, end = count; i < end; i++) {
      carries |= (Platform.getLong(base, first + 8L * i) & EXPONENT) + (1L << 52);
    }
    return carries >= 0;
  }

  private boolean areFiniteFloats() {
    byte[] base = bytes;
    long first = Platform.BYTE_ARRAY_OFFSET + (long) start;
    int carries = 0;
    for (int i = 0, end = count; i < end; i++) {
      carries |= (Platform.getInt(base, first + 4L * i) & FLOAT_EXPONENT) + (1 << 23);
    }
    return carries >= 0;
  }

  private void refuse(ArrayData values, boolean narrow) {
    for (int i = 0; i < count; i++) {
      double value = valueAt(values, i);
      if (!Double.isFinite(value)) {
        throw notFinite(Double.toString(value), i);
      } else if (narrow && Float.isInfinite((float) value)) {
        throw invalid(
            "value " + value + " at index " + i, "it is too large for precision = float32");
      }
    }
  }

  /** Vectors from a file never pass through the constructor that would check this. */
  private int[] checked(int[] positions) {
    if (positions.length != count) {
      throw invalid(
          "sparse vector", "it has " + positions.length + " indices and " + count + " values");
    }
    for (int i = 0; i < count; i++) {
      if (positions[i] >= size || positions[i] <= (i == 0 ? -1 : positions[i - 1])) {
        throw invalid("index " + positions[i], "indices must ascend, from 0 to " + (size - 1));
      }
    }
    return positions;
  }

  private IllegalArgumentException notFinite(String value, int at) {
    return invalid(
        "value " + value + " at index " + (indices == null ? at : indices[at]),
        "Vector values MUST NOT be NaN or Infinity" + (value.equals("null") ? ", or null" : ""));
  }

  private IllegalArgumentException invalid(String what, String rule) {
    return SamplePacker.invalid(what, columns.features(), rule);
  }
}
