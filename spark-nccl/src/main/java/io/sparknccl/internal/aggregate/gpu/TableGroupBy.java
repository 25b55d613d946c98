package io.sparknccl.internal.aggregate.gpu;

import static java.util.Objects.requireNonNull;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.Table;
import io.sparknccl.Communicator;
import io.sparknccl.internal.aggregate.GroupBy;
import io.sparknccl.internal.aggregate.Measure;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.table.Chunks;
import io.sparknccl.internal.table.Closer;
import io.sparknccl.internal.table.Tables;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;

/**
 * Computes an aggregate query's measures on the GPUs. Those of distinct values, and percentiles,
 * come from a table of each key's values with their counts, which is grouped and exchanged like the
 * states.
 */
public final class TableGroupBy {
  private final GroupBy query;
  private final Closer closer;
  private final Grouping grouping;
  private final MeasureStates states;
  private final Partials groups;
  private final Map<List<Integer>, Partials> values = new LinkedHashMap<>();

  private TableGroupBy(GroupBy query, Grouping grouping, Closer closer) {
    this.query = query;
    this.closer = closer;
    this.grouping = grouping;
    MeasureStates counts =
        new MeasureStates(query.input(), List.of(new Measure.Count(Measure.NONE)));
    List<Measure> plain = query.measures().stream().filter(m -> valuesOf(m).isEmpty()).toList();
    // A cuDF table has at least one column.
    this.states = plain.isEmpty() ? counts : new MeasureStates(query.input(), plain);
    this.groups = grouping.by(List.of(), states);
    query.measures().stream()
        .map(TableGroupBy::valuesOf)
        .filter(inputs -> !inputs.isEmpty())
        .forEach(inputs -> values.computeIfAbsent(inputs, more -> grouping.by(more, counts)));
  }

  /**
   * Returns the blocks of this rank's groups. Every rank calls it, and reads them to the end.
   *
   * @param closer frees the device memory, after that
   */
  public static Iterator<byte[]> run(
      GroupBy query, Communicator comm, Chunks chunks, Consumer<String> log, Closer closer) {
    TableGroupBy work =
        new TableGroupBy(query, new Grouping(comm, chunks, query.keys(), closer), closer);
    boolean hasResult = work.grouping.run(Layout.of(query.input()), log);
    Optional<Table> result =
        chunks.obtain(() -> hasResult ? Optional.of(work.finish()) : Optional.<Table>empty());
    Layout layout = Layout.of(query.resultSchema());
    return chunks
        .ranks()
        .whileWorking(
            result
                .map(table -> chunks.download(layout, table, closer))
                .orElse(Collections.emptyIterator()));
  }

  /** The inputs of a measure that needs each of their values, and otherwise none. */
  private static List<Integer> valuesOf(Measure measure) {
    if (measure instanceof Measure.Percentile percentile) {
      return List.of(percentile.input());
    }
    return measure instanceof Measure.Distinct distinct ? distinct.inputs() : List.of();
  }

  private Table finish() {
    List<ColumnVector> merged = Tables.columns(groups.merged());
    List<ColumnVector> keys = merged.subList(0, query.keys());
    List<ColumnVector> result = new ArrayList<>(keys);
    try (Closer scratch = new Closer()) {
      Map<List<Integer>, Totals> found = new HashMap<>();
      for (Measure measure : query.measures()) {
        List<Integer> inputs = valuesOf(measure);
        if (inputs.isEmpty()) {
          result.addAll(
              MeasureStates.finish(
                  measure,
                  states.stateOf(measure, merged.subList(keys.size(), merged.size())),
                  scratch));
          continue;
        }
        Table table = requireNonNull(values.get(inputs)).merged();
        List<ColumnVector> columns = Tables.columns(table);
        Totals totals =
            found.computeIfAbsent(
                inputs,
                unused ->
                    new Totals(
                        Groups.lookUp(
                            keys, columns.subList(0, keys.size()), table.getRowCount(), scratch),
                        scratch));
        result.addAll(ofValues(measure, columns.subList(keys.size(), columns.size()), totals));
      }
      return closer.add(Tables.of(result));
    }
  }

  /** Takes the columns of {@link #valuesOf}, and then their counts. */
  private List<ColumnVector> ofValues(Measure measure, List<ColumnVector> columns, Totals totals) {
    if (measure instanceof Measure.Distinct distinct) {
      List<ColumnVector> state =
          states.fold(
              distinct.measure(), input -> columns.get(distinct.inputs().indexOf(input)), totals);
      return MeasureStates.finish(distinct.measure(), state, totals.closer());
    }
    return List.of(
        Percentiles.of(columns.get(0), columns.get(1), (Measure.Percentile) measure, totals));
  }
}
