package io.sparknccl.internal.aggregate.gpu;

import ai.rapids.cudf.ColumnVector;
import io.sparknccl.internal.aggregate.Measure;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.table.Closer;
import io.sparknccl.internal.table.CudfTypes;
import java.util.List;
import java.util.function.IntFunction;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;

/** The states of counts, sums, extremes and moments, one measure's columns after another's. */
final class MeasureStates implements Folding {
  private final StructType input;
  private final List<Measure> measures;

  MeasureStates(StructType input, List<Measure> measures) {
    this.input = input;
    this.measures = measures;
  }

  @Override
  public List<ColumnVector> fold(List<ColumnVector> columns, Totals totals) {
    return measures.stream()
        .flatMap(measure -> fold(measure, columns::get, totals).stream())
        .toList();
  }

  @Override
  public List<ColumnVector> merge(List<ColumnVector> states, Totals totals) {
    return measures.stream()
        .flatMap(measure -> merge(measure, stateOf(measure, states), totals).stream())
        .toList();
  }

  @Override
  public boolean isAdditive() {
    return measures.stream()
        .noneMatch(m -> m instanceof Measure.Extreme || m instanceof Measure.Moments);
  }

  /** Picks one measure's columns from those of all. */
  List<ColumnVector> stateOf(Measure measure, List<ColumnVector> states) {
    int first = measures.stream().limit(measures.indexOf(measure)).mapToInt(this::width).sum();
    return states.subList(first, first + width(measure));
  }

  /** Returns the state of any measure of those kinds. */
  List<ColumnVector> fold(Measure measure, IntFunction<ColumnVector> column, Totals totals) {
    if (measure instanceof Measure.Count count) {
      return List.of(
          totals.count(count.input() == Measure.NONE ? null : column.apply(count.input())));
    } else if (measure instanceof Measure.RealSum sum) {
      return List.of(totals.addReals(column.apply(sum.input())));
    } else if (measure instanceof Measure.ExactSum sum) {
      return totals.addExact(column.apply(sum.input()));
    } else if (measure instanceof Measure.Extreme extreme) {
      return List.of(
          totals.extreme(
              column.apply(extreme.input()), typeOf(extreme.input()), extreme.largest()));
    }
    return Moments.ofValues(
        variables((Measure.Moments) measure).stream().map(column::apply).toList(), totals);
  }

  /** Returns a measure's columns in the result. */
  static List<ColumnVector> finish(Measure measure, List<ColumnVector> state, Closer closer) {
    if (measure instanceof Measure.ExactSum sum) {
      return List.of(Totals.narrow(state, sum.type(), sum.overflow(), closer));
    }
    return measure instanceof Measure.Moments moments
        ? state.subList(0, Moments.results(variables(moments).size()))
        : state;
  }

  private List<ColumnVector> merge(Measure measure, List<ColumnVector> state, Totals totals) {
    if (measure instanceof Measure.Count) {
      return List.of(totals.addWeights(null, state.get(0)));
    } else if (measure instanceof Measure.ExactSum) {
      return totals.addLimbs(state);
    } else if (measure instanceof Measure.Moments) {
      return Moments.ofStates(state, totals);
    }
    // The sum of sums, or the extreme of extremes.
    return fold(measure, unused -> state.get(0), totals);
  }

  private int width(Measure measure) {
    if (measure instanceof Measure.ExactSum sum) {
      return Totals.limbsFor(CudfTypes.of(Layout.ofColumn(typeOf(sum.input()))));
    }
    return measure instanceof Measure.Moments moments
        ? Moments.columns(variables(moments).size())
        : 1;
  }

  private DataType typeOf(int column) {
    return input.fields()[column].dataType();
  }

  private static List<Integer> variables(Measure.Moments moments) {
    return moments.y() == Measure.NONE ? List.of(moments.x()) : List.of(moments.x(), moments.y());
  }
}
