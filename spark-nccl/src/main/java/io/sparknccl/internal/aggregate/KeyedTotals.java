package io.sparknccl.internal.aggregate;

import static java.util.Objects.requireNonNull;

import io.sparknccl.internal.rows.InvalidRowException;
import io.sparknccl.internal.rows.Iterators;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.JoinedRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * The aggregates of some keys, on the heap. Keys whose values have one length share <i>pages</i> of
 * totals. A <i>state row</i> is a key, and then what each of its columns exports.
 */
final class KeyedTotals {
  /** About what the objects of a key take, beside its bytes and its totals. */
  private static final int KEY_BYTES = 200;

  private static final int PAGE_POSITIONS = 1024;

  private final Keys keys;
  private final List<ColumnRule> rules;
  private final Map<UnsafeRow, Group> groups = new LinkedHashMap<>();

  /** For each column, the newest page of each length. */
  private final List<Map<Integer, Page>> pages;

  private long bytes;

  private static final class Page {
    final RowTotals totals;
    int used;

    Page(RowTotals totals) {
      this.totals = totals;
    }
  }

  /** Where each column's totals are. One that has had only nulls has none. */
  private static final class Group {
    final @Nullable RowTotals[] totals;
    final int[] rows;

    Group(int columns) {
      this.totals = new RowTotals[columns];
      this.rows = new int[columns];
    }
  }

  private interface Cell {
    @Nullable Object read(RowTotals totals, int row);
  }

  KeyedTotals(Keys keys, List<ColumnRule> rules) {
    this.keys = keys;
    this.rules = rules;
    this.pages = rules.stream().<Map<Integer, Page>>map(rule -> new HashMap<>()).toList();
  }

  static StructType stateSchema(StructType keys, int columns) {
    StructType schema = keys;
    for (int i = 0; i < columns; i++) {
      schema = schema.add("state" + i, DataTypes.createArrayType(DataTypes.LongType, false));
    }
    return schema;
  }

  /** About how much of the heap it holds. */
  long bytes() {
    return bytes;
  }

  int size() {
    return groups.size();
  }

  /** Adds a row of the input, whose values follow its key. */
  void add(UnsafeRow key, InternalRow row) {
    Group group = groupOf(key);
    for (int i = 0, at = keys.count(); i < rules.size(); i++, at++) {
      if (!row.isNullAt(at)) {
        totalsOf(key, group, i, rules.get(i).lengthOf(row, at)).add(group.rows[i], row, at);
      }
    }
  }

  void merge(UnsafeRow key, InternalRow state) {
    Group group = groupOf(key);
    for (int i = 0, at = keys.count(); i < rules.size(); i++, at++) {
      if (!state.isNullAt(at)) {
        ArrayData exported = state.getArray(at);
        totalsOf(key, group, i, RowTotals.lengthOf(exported)).merge(group.rows[i], exported);
      }
    }
  }

  /** Returns the state rows that go to each rank. */
  List<Iterator<InternalRow>> states(int ranks, ToIntFunction<UnsafeRow> owner) {
    Map<Integer, List<UnsafeRow>> owned =
        groups.keySet().stream().collect(Collectors.groupingBy(owner::applyAsInt));
    return IntStream.range(0, ranks)
        .mapToObj(rank -> owned.getOrDefault(rank, List.of()).iterator())
        .map(own -> Iterators.map(own, key -> row(key, RowTotals::export)))
        .toList();
  }

  /** Returns each key with its results. Call it once. */
  Iterator<InternalRow> results() {
    return Iterators.map(
        groups.keySet().iterator(),
        key -> {
          try {
            return row(key, RowTotals::result);
          } catch (ArithmeticException e) {
            throw new ArithmeticException(
                e.getMessage() + " The key is " + keys.describe(key) + ".");
          }
        });
  }

  private InternalRow row(UnsafeRow key, Cell cell) {
    Group group = requireNonNull(groups.get(key));
    @Nullable Object[] cells = new Object[rules.size()];
    for (int i = 0; i < cells.length; i++) {
      RowTotals totals = group.totals[i];
      cells[i] = totals == null ? null : cell.read(totals, group.rows[i]);
    }
    return new JoinedRow(key, new GenericInternalRow(cells));
  }

  private Group groupOf(UnsafeRow key) {
    Group group = groups.get(key);
    if (group == null) {
      group = new Group(rules.size());
      groups.put(key.copy(), group);
      bytes += KEY_BYTES + key.getSizeInBytes() + 8L * rules.size();
    }
    return group;
  }

  private RowTotals totalsOf(UnsafeRow key, Group group, int column, int length) {
    RowTotals totals = group.totals[column];
    if (totals == null) {
      Page page = pageWithRoom(column, length);
      totals = page.totals;
      group.totals[column] = totals;
      group.rows[column] = page.used++;
    } else if (totals.length() != length) {
      throw new InvalidRowException(
          "Cannot reduce column `%s` position by position: for %s it has values of length %d and of length %d."
              .formatted(rules.get(column).name(), keys.describe(key), totals.length(), length));
    }
    return totals;
  }

  private Page pageWithRoom(int column, int length) {
    Page page = pages.get(column).get(length);
    int rows = Math.max(1, PAGE_POSITIONS / Math.max(1, length));
    if (page == null || page.used == rows) {
      ColumnRule rule = rules.get(column);
      rule.checkLength(length);
      page = new Page(new RowTotals(rule, rows, length));
      pages.get(column).put(length, page);
      bytes += rows * (rule.totalBytes(length) + 8 * (rule.countsPositions() ? length + 1L : 1));
    }
    return page;
  }
}
