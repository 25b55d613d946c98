package io.sparknccl.internal.rows;

import static java.util.Objects.requireNonNull;

import io.sparknccl.internal.rendezvous.Messages;
import java.lang.reflect.Array;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.CatalystTypeConverters;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayBasedMapData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.GenericArrayData;
import org.apache.spark.sql.catalyst.util.MapData;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.UserDefinedType;
import org.jspecify.annotations.Nullable;

/**
 * Converts users' rows to Spark's internal ones. Spark's own converter passes values of the wrong
 * class on and may turn an oversized decimal into null; this one names the column and fails.
 */
final class ExternalRows {
  private static final Map<DataType, Class<?>> BOXES =
      Map.of(
          DataTypes.BooleanType, Boolean.class,
          DataTypes.ByteType, Byte.class,
          DataTypes.ShortType, Short.class,
          DataTypes.IntegerType, Integer.class,
          DataTypes.LongType, Long.class,
          DataTypes.FloatType, Float.class,
          DataTypes.DoubleType, Double.class,
          DataTypes.BinaryType, byte[].class);

  private interface Converter {
    @Nullable Object convert(@Nullable Object value);
  }

  private ExternalRows() {}

  static Function<Row, InternalRow> converter(StructType schema) {
    Function<Object, Object> struct = struct("", schema);
    return row -> (InternalRow) struct.apply(row);
  }

  private static Converter converter(String path, DataType type) {
    Function<Object, Object> present = present(path, type);
    return value -> {
      try {
        return value == null ? null : present.apply(value);
      } catch (ClassCastException | scala.MatchError e) {
        throw invalid(path, type, value);
      }
    };
  }

  @SuppressWarnings("unchecked") // A wrong class is caught like any other.
  private static Function<Object, Object> present(String path, DataType type) {
    if (BOXES.containsKey(type)) {
      return BOXES.get(type)::cast;
    } else if (type instanceof UserDefinedType<?> userDefined) {
      return ((UserDefinedType<Object>) userDefined)::serialize;
    } else if (type instanceof StructType struct) {
      return struct(path, struct);
    } else if (type instanceof DecimalType decimal) {
      return value -> decimal(path, decimal, (BigDecimal) value);
    } else if (type instanceof ArrayType array) {
      Converter element = converter(path + ".element", array.elementType());
      boolean doubles = array.elementType() instanceof DoubleType;
      return value ->
          doubles && value instanceof double[] primitive
              ? UnsafeArrayData.fromPrimitiveArray(primitive)
              : array(elements(value), element);
    } else if (type instanceof MapType map) {
      Converter key = converter(path + ".key", map.keyType());
      Converter entry = converter(path + ".value", map.valueType());
      return value -> map(value, key, entry);
    }
    scala.Function1<Object, Object> own = CatalystTypeConverters.createToCatalystConverter(type);
    return value -> {
      try {
        return Optional.ofNullable(own.apply(value)).orElseThrow();
      } catch (IllegalArgumentException | NoSuchElementException e) {
        throw invalid(path, type, value);
      }
    };
  }

  private static Function<Object, Object> struct(String path, StructType type) {
    List<Converter> fields =
        Arrays.stream(type.fields())
            .map(f -> converter(path.isEmpty() ? f.name() : path + "." + f.name(), f.dataType()))
            .toList();
    return value -> {
      Row row = (Row) value;
      if (row.size() != fields.size()) {
        throw new IllegalArgumentException(
            "Invalid row of %s for %s."
                .formatted(Messages.count(row.size(), "value"), type.simpleString()));
      }
      Object[] converted = new Object[row.size()];
      for (int i = 0; i < converted.length; i++) {
        converted[i] = fields.get(i).convert(row.get(i));
      }
      return new GenericInternalRow(converted);
    };
  }

  private static Decimal decimal(String path, DecimalType type, BigDecimal value) {
    BigDecimal rounded = value.setScale(type.scale(), RoundingMode.HALF_UP);
    BlockChecks.checkDigits(path, rounded, type);
    return Decimal.apply(rounded, type.precision(), type.scale());
  }

  private static ArrayData array(Collection<?> values, Converter element) {
    return new GenericArrayData(values.stream().map(element::convert).toArray());
  }

  private static MapData map(Object value, Converter key, Converter entry) {
    if (value instanceof scala.collection.Map<?, ?> map) {
      return new ArrayBasedMapData(
          array(drain(map.keysIterator()), key), array(drain(map.valuesIterator()), entry));
    }
    Map<?, ?> map = (Map<?, ?>) value;
    return new ArrayBasedMapData(array(map.keySet(), key), array(map.values(), entry));
  }

  private static Collection<?> elements(Object value) {
    if (value instanceof scala.collection.Iterable<?> sequence) {
      return drain(sequence.iterator());
    }
    if (value.getClass().isArray()) {
      return IntStream.range(0, Array.getLength(value)).mapToObj(i -> Array.get(value, i)).toList();
    }
    return (Collection<?>) value;
  }

  private static List<?> drain(scala.collection.Iterator<?> values) {
    List<Object> list = new ArrayList<>();
    while (values.hasNext()) {
      list.add(values.next());
    }
    return list;
  }

  private static IllegalArgumentException invalid(
      String path, DataType type, @Nullable Object value) {
    return new IllegalArgumentException(
        "Invalid value for column `%s` of type %s: %s is a %s."
            .formatted(
                path, type.simpleString(), value, requireNonNull(value).getClass().getName()));
  }
}
