package io.sparknccl.internal.stage.source;

import io.sparknccl.internal.table.DeviceExpression;
import io.sparknccl.internal.table.Selection;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;

/**
 * Some columns of a cached table, as they are. Finding them needs neither Spark's optimiser nor its
 * planner, which take longer than a GPU takes to sum them.
 *
 * @param positions in the table
 */
record CachedColumns(CachedTable table, List<Integer> positions) {
  /** Returns nothing for a plan that does more than choose columns, or that chooses none. */
  static Optional<CachedColumns> of(LogicalPlan plan) {
    CachedTable table = CachedRelation.behind(plan);
    if (table != null && table.isOpen() && !plan.schema().isEmpty()) {
      return Optional.of(
          new CachedColumns(table, IntStream.range(0, plan.schema().size()).boxed().toList()));
    }
    return plan instanceof Project project
        ? of(project.child()).flatMap(below -> below.choose(project))
        : Optional.empty();
  }

  Selection selection() {
    return new Selection(
        positions.stream().<DeviceExpression>map(DeviceExpression.Input::new).toList(), null);
  }

  private Optional<CachedColumns> choose(Project project) {
    List<Object> below = InputRows.outputIds(project.child());
    List<Integer> chosen = InputRows.ids(project).stream().map(below::indexOf).toList();
    return chosen.isEmpty() || chosen.contains(-1)
        ? Optional.empty()
        : Optional.of(new CachedColumns(table, chosen.stream().map(positions::get).toList()));
  }
}
