package io.sparknccl.internal.table.parquet;

import static org.apache.parquet.schema.LogicalTypeAnnotation.dateType;
import static org.apache.parquet.schema.LogicalTypeAnnotation.decimalType;
import static org.apache.parquet.schema.LogicalTypeAnnotation.intType;
import static org.apache.parquet.schema.LogicalTypeAnnotation.listType;
import static org.apache.parquet.schema.LogicalTypeAnnotation.mapType;
import static org.apache.parquet.schema.LogicalTypeAnnotation.stringType;

import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.rows.SourceDeclined;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiPredicate;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.parquet.schema.GroupType;
import org.apache.parquet.schema.LogicalTypeAnnotation;
import org.apache.parquet.schema.LogicalTypeAnnotation.TimestampLogicalTypeAnnotation;
import org.apache.parquet.schema.MessageType;
import org.apache.parquet.schema.PrimitiveType;
import org.apache.parquet.schema.PrimitiveType.PrimitiveTypeName;
import org.apache.parquet.schema.Type;
import org.apache.parquet.schema.Types;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DateType;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.TimestampNTZType;
import org.apache.spark.sql.types.TimestampType;
import org.jspecify.annotations.Nullable;

/**
 * A column that Spark asks for, and the part of a file's schema that holds it. A file's type must
 * be the very one that Spark would write or infer: where Spark would convert, the source is
 * declined.
 *
 * @param stored with only the fields that are asked for, in that order; null if the file lacks it,
 *     or lacks all of those fields
 */
record ColumnMatch(Layout layout, @Nullable Type stored, List<ColumnMatch> children) {
  /** Matches the columns of a scan. */
  static ColumnMatch of(Layout columns, MessageType file, boolean caseSensitive) {
    List<ColumnMatch> fields = fields(columns, file, caseSensitive);
    return new ColumnMatch(columns, new MessageType(file.getName(), storedOf(fields)), fields);
  }

  /** Whether any column here passes a test of its Spark type and its type in the file. */
  boolean anyLeaf(BiPredicate<DataType, PrimitiveTypeName> test) {
    if (stored != null && stored.isPrimitive()) {
      return test.test(layout.type(), stored.asPrimitiveType().getPrimitiveTypeName());
    }
    return children.stream().anyMatch(child -> child.anyLeaf(test));
  }

  /**
   * Declines a use of a struct that the file has with none of the wanted fields, because whether it
   * is null depends on Spark's version. Its fields are null either way.
   *
   * @param path from this struct to a column that is used whole
   */
  void checkUse(List<Integer> path) {
    if (!path.isEmpty()) {
      children.stream()
          .skip(path.get(0))
          .limit(1)
          .forEach(field -> field.checkUse(path.subList(1, path.size())));
    } else if (stored == null && !children.isEmpty()) {
      throw new SourceDeclined("it has none of the wanted fields of `" + layout.path() + "`");
    } else {
      children.forEach(child -> child.checkUse(path));
    }
  }

  private static List<ColumnMatch> fields(Layout struct, GroupType group, boolean caseSensitive) {
    UnaryOperator<String> key = name -> caseSensitive ? name : name.toLowerCase(Locale.ROOT);
    Map<String, List<Type>> byName =
        group.getFields().stream().collect(Collectors.groupingBy(f -> key.apply(f.getName())));
    String[] names = ((StructType) struct.type()).fieldNames();
    List<ColumnMatch> fields = new ArrayList<>();
    for (int i = 0; i < names.length; i++) {
      Layout field = struct.child(i);
      List<Type> found = byName.getOrDefault(key.apply(names[i]), List.of());
      if (found.size() > 1) {
        throw new SourceDeclined("several of its columns could be `" + field.path() + "`");
      }
      fields.add(
          found.isEmpty()
              ? new ColumnMatch(field, null, List.of())
              : single(field, found.get(0), caseSensitive));
    }
    return fields;
  }

  private static ColumnMatch single(Layout layout, Type type, boolean caseSensitive) {
    require(!type.isRepetition(Type.Repetition.REPEATED), layout, type);
    if (type.isPrimitive()) {
      return leaf(layout, type.asPrimitiveType());
    }
    GroupType group = type.asGroupType();
    return switch (layout.kind()) {
      case STRUCT -> {
        List<ColumnMatch> fields = fields(layout, group, caseSensitive);
        require(group.getLogicalTypeAnnotation() == null, layout, type);
        List<Type> stored = storedOf(fields);
        yield new ColumnMatch(
            layout, stored.isEmpty() ? null : group.withNewFields(stored), fields);
      }
      case LIST -> list(layout, group, caseSensitive);
      case MAP -> map(layout, group, caseSensitive);
      default -> throw mismatch(layout, type);
    };
  }

  /** Takes the standard three levels, and the older form that repeats a plain value. */
  private static ColumnMatch list(Layout layout, GroupType group, boolean caseSensitive) {
    Type repeated = onlyRepeatedField(layout, group, listType());
    if (repeated.isPrimitive()) {
      ColumnMatch element = leaf(layout.child(0), repeated.asPrimitiveType());
      return new ColumnMatch(layout, group.withNewFields(element.stored()), List.of(element));
    }
    GroupType middle = repeated.asGroupType();
    boolean isElement = middle.getName().equals("array") || middle.getName().endsWith("_tuple");
    require(
        middle.getFieldCount() == 1 && !isElement && middle.getLogicalTypeAnnotation() == null,
        layout,
        group);
    ColumnMatch element = single(layout.child(0), middle.getType(0), caseSensitive);
    require(element.stored() != null, layout, group);
    return new ColumnMatch(
        layout, group.withNewFields(middle.withNewFields(element.stored())), List.of(element));
  }

  private static ColumnMatch map(Layout layout, GroupType group, boolean caseSensitive) {
    Type repeated = onlyRepeatedField(layout, group, mapType());
    require(!repeated.isPrimitive() && repeated.asGroupType().getFieldCount() == 2, layout, group);
    Layout entry = layout.child(0);
    List<ColumnMatch> pair =
        IntStream.range(0, 2)
            .mapToObj(i -> single(entry.child(i), repeated.asGroupType().getType(i), caseSensitive))
            .toList();
    require(storedOf(pair).size() == 2, layout, group);
    Type entries = new GroupType(Type.Repetition.REPEATED, repeated.getName(), storedOf(pair));
    return new ColumnMatch(
        layout, group.withNewFields(entries), List.of(new ColumnMatch(entry, entries, pair)));
  }

  private static Type onlyRepeatedField(
      Layout layout, GroupType group, LogicalTypeAnnotation kind) {
    require(
        kind.equals(group.getLogicalTypeAnnotation())
            && group.getFieldCount() == 1
            && group.getType(0).isRepetition(Type.Repetition.REPEATED),
        layout,
        group);
    return group.getType(0);
  }

  private static ColumnMatch leaf(Layout layout, PrimitiveType type) {
    require(holds(type, layout), layout, type);
    Type stored = type;
    if (layout.kind().hasOffsets()) {
      // cuDF reads text and bytes alike as strings.
      stored =
          Types.primitive(PrimitiveTypeName.BINARY, type.getRepetition())
              .as(stringType())
              .named(type.getName());
    } else if (type.getLogicalTypeAnnotation() instanceof TimestampLogicalTypeAnnotation time
        && time.getUnit() == LogicalTypeAnnotation.TimeUnit.MILLIS) {
      // cuDF forgets to convert those that are delta encoded, so it gets plain numbers.
      stored = Types.primitive(PrimitiveTypeName.INT64, type.getRepetition()).named(type.getName());
    }
    return new ColumnMatch(layout, stored, List.of());
  }

  private static boolean holds(PrimitiveType type, Layout layout) {
    PrimitiveTypeName physical = type.getPrimitiveTypeName();
    LogicalTypeAnnotation logical = type.getLogicalTypeAnnotation();
    DataType wanted = layout.type();
    if (wanted instanceof DecimalType decimal) {
      return decimalType(decimal.scale(), decimal.precision()).equals(logical)
          && physical != PrimitiveTypeName.BINARY
          && type.getTypeLength() <= Layout.Kind.DECIMAL128.width();
    } else if (wanted instanceof DateType) {
      return dateType().equals(logical);
    } else if (wanted instanceof TimestampType || wanted instanceof TimestampNTZType) {
      boolean instant = wanted instanceof TimestampType;
      return physical == PrimitiveTypeName.INT96
          ? instant
          : logical instanceof TimestampLogicalTypeAnnotation time
              && time.getUnit() != LogicalTypeAnnotation.TimeUnit.NANOS
              && (instant || !time.isAdjustedToUTC());
    }
    boolean plain = logical == null;
    return switch (layout.kind()) {
      case BOOLEAN -> physical == PrimitiveTypeName.BOOLEAN;
      case BYTE -> intType(Byte.SIZE, true).equals(logical);
      case SHORT -> intType(Short.SIZE, true).equals(logical);
      case INT ->
          plain ? physical == PrimitiveTypeName.INT32 : intType(Integer.SIZE, true).equals(logical);
      case LONG ->
          plain ? physical == PrimitiveTypeName.INT64 : intType(Long.SIZE, true).equals(logical);
      case FLOAT -> physical == PrimitiveTypeName.FLOAT;
      case DOUBLE -> physical == PrimitiveTypeName.DOUBLE;
      case STRING, BINARY ->
          physical == PrimitiveTypeName.BINARY
              && !(logical instanceof LogicalTypeAnnotation.DecimalLogicalTypeAnnotation);
      default -> false;
    };
  }

  private static List<Type> storedOf(List<ColumnMatch> fields) {
    return fields.stream().map(ColumnMatch::stored).filter(Objects::nonNull).toList();
  }

  private static void require(boolean holds, Layout layout, Type type) {
    if (!holds) {
      throw mismatch(layout, type);
    }
  }

  private static SourceDeclined mismatch(Layout layout, Type type) {
    return new SourceDeclined(
        "it stores `%s` as \"%s\", which only Spark can read as %s"
            .formatted(
                layout.path(),
                type.toString().replaceAll("\\s+", " "),
                layout.type().simpleString()));
  }
}
