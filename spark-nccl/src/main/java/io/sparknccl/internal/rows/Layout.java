package io.sparknccl.internal.rows;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.BinaryType;
import org.apache.spark.sql.types.BooleanType;
import org.apache.spark.sql.types.ByteType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DateType;
import org.apache.spark.sql.types.DayTimeIntervalType;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.sql.types.IntegerType;
import org.apache.spark.sql.types.LongType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.NullType;
import org.apache.spark.sql.types.ShortType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.TimestampNTZType;
import org.apache.spark.sql.types.TimestampType;
import org.apache.spark.sql.types.UserDefinedType;
import org.apache.spark.sql.types.YearMonthIntervalType;

/**
 * How a column of a Spark type is stored. A schema is a struct, and a map a list of structs.
 *
 * @param path names the column in errors
 * @param type the Spark type, with a user-defined type replaced by its storage
 */
public record Layout(String path, DataType type, boolean nullable, Kind kind, List<Layout> children)
    implements Serializable {

  /** The physical types. */
  public enum Kind {
    NULL(1),
    BOOLEAN(1),
    BYTE(1),
    SHORT(2),
    INT(4),
    LONG(8),
    FLOAT(4),
    DOUBLE(8),
    DECIMAL32(4),
    DECIMAL64(8),
    DECIMAL128(16),
    STRING(0),
    BINARY(0),
    LIST(0),
    MAP(0),
    STRUCT(0);

    private final int width;

    Kind(int width) {
      this.width = width;
    }

    /** The bytes of one value, or 0 where that varies. */
    public int width() {
      return width;
    }

    public boolean hasOffsets() {
      return width == 0 && this != STRUCT;
    }

    /** Whether Spark's unsafe arrays store values just as a block does. */
    public boolean isPrimitive() {
      return compareTo(BOOLEAN) >= 0 && compareTo(DOUBLE) <= 0;
    }
  }

  /**
   * Returns the layout of a schema's rows.
   *
   * @throws IllegalArgumentException naming the first column of a type that cannot be stored
   */
  public static Layout of(StructType schema) {
    return of("", schema, false);
  }

  /** Returns the layout of a column. */
  public static Layout ofColumn(DataType type) {
    return of("value", type, true);
  }

  public static boolean isStorable(DataType type) {
    try {
      ofColumn(type);
      return true;
    } catch (IllegalArgumentException e) {
      return false;
    }
  }

  public Layout child(int index) {
    return children.get(index);
  }

  private static Layout of(String path, DataType type, boolean nullable) {
    if (type instanceof UserDefinedType<?> userDefined) {
      return of(path, userDefined.sqlType(), nullable);
    }
    List<Layout> children = new ArrayList<>();
    if (type instanceof StructType struct) {
      for (StructField field : struct.fields()) {
        String name = path.isEmpty() ? field.name() : path + "." + field.name();
        children.add(of(name, field.dataType(), field.nullable()));
      }
    } else if (type instanceof ArrayType array) {
      children.add(of(path + ".element", array.elementType(), array.containsNull()));
    } else if (type instanceof MapType map) {
      StructType entry =
          new StructType()
              .add("key", map.keyType(), false)
              .add("value", map.valueType(), map.valueContainsNull());
      children.add(of(path, entry, false));
    }
    return new Layout(path, type, nullable, kind(path, type), children);
  }

  private static Kind kind(String path, DataType type) {
    if (type instanceof DecimalType decimal) {
      int digits = decimal.precision();
      return digits <= 9 ? Kind.DECIMAL32 : digits <= 18 ? Kind.DECIMAL64 : Kind.DECIMAL128;
    }
    for (Map.Entry<Class<?>, Kind> known : Kinds.BY_CLASS.entrySet()) {
      if (known.getKey().isInstance(type)) {
        return known.getValue();
      }
    }
    throw new IllegalArgumentException(
        "Cannot move column `%s` of type %s between ranks. Cast it to another type, or drop it."
            .formatted(path, type.simpleString()));
  }

  private static final class Kinds {
    static final Map<Class<?>, Kind> BY_CLASS =
        Map.ofEntries(
            Map.entry(NullType.class, Kind.NULL),
            Map.entry(BooleanType.class, Kind.BOOLEAN),
            Map.entry(ByteType.class, Kind.BYTE),
            Map.entry(ShortType.class, Kind.SHORT),
            Map.entry(IntegerType.class, Kind.INT),
            Map.entry(DateType.class, Kind.INT),
            Map.entry(YearMonthIntervalType.class, Kind.INT),
            Map.entry(LongType.class, Kind.LONG),
            Map.entry(TimestampType.class, Kind.LONG),
            Map.entry(TimestampNTZType.class, Kind.LONG),
            Map.entry(DayTimeIntervalType.class, Kind.LONG),
            Map.entry(FloatType.class, Kind.FLOAT),
            Map.entry(DoubleType.class, Kind.DOUBLE),
            Map.entry(StringType.class, Kind.STRING),
            Map.entry(BinaryType.class, Kind.BINARY),
            Map.entry(ArrayType.class, Kind.LIST),
            Map.entry(MapType.class, Kind.MAP),
            Map.entry(StructType.class, Kind.STRUCT));
  }
}
