package io.sparknccl.internal.aggregate.query;

import static java.util.Objects.requireNonNull;

import io.sparknccl.internal.shims.Trees;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.And;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.ExprId;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.SubqueryExpression;
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression;
import org.apache.spark.sql.catalyst.plans.logical.Aggregate;
import org.apache.spark.sql.catalyst.plans.logical.Filter;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.plans.logical.Sort;
import org.apache.spark.sql.catalyst.plans.logical.SubqueryAlias;
import org.apache.spark.sql.catalyst.plans.logical.View;

/**
 * Finds the conditions above an aggregate that depend on its keys alone. Spark applies those to the
 * input, and so skips partitions, and never evaluates the rows of the other groups.
 */
final class KeyFilters {
  /** The columns that are functions of the keys, as expressions on the aggregate's input. */
  private final Map<ExprId, Expression> ofInput = new HashMap<>();

  private KeyFilters() {}

  /**
   * Returns the input of an aggregate that has keys, with those conditions.
   *
   * @param above the nodes above it, from the root down
   */
  static LogicalPlan filteredInput(Aggregate aggregate, List<LogicalPlan> above) {
    KeyFilters known = new KeyFilters();
    Trees.output(aggregate.child()).forEach(column -> known.ofInput.put(column.exprId(), column));
    known.learn(aggregate);
    LogicalPlan input = aggregate.child();
    for (int i = above.size() - 1;
        i >= 0 && aggregate.deterministic() && keepsGroupsApart(above.get(i));
        i--) {
      if (above.get(i) instanceof Filter filter) {
        for (Expression condition :
            conjuncts(filter.condition()).filter(known::isOfKeys).toList()) {
          input = new Filter(known.onInput(condition), input);
          input.setAnalyzed();
        }
      } else {
        known.learn(above.get(i));
      }
    }
    return input;
  }

  private static boolean keepsGroupsApart(LogicalPlan node) {
    return (node instanceof Filter
            || node instanceof Project
            || node instanceof Sort
            || node instanceof SubqueryAlias
            || node instanceof View)
        && Trees.expressions(node).stream().allMatch(Expression::deterministic);
  }

  private static Stream<Expression> conjuncts(Expression e) {
    return e instanceof And
        ? Trees.children(e).stream().flatMap(KeyFilters::conjuncts)
        : Stream.of(e);
  }

  private void learn(LogicalPlan node) {
    for (Expression e : Trees.expressions(node)) {
      if (e instanceof Alias alias && isOfKeys(alias.child())) {
        ofInput.put(alias.exprId(), onInput(alias.child()));
      }
    }
  }

  private boolean isOfKeys(Expression e) {
    if (e instanceof Attribute column) {
      return ofInput.containsKey(column.exprId());
    }
    return !(e instanceof AggregateExpression || e instanceof SubqueryExpression)
        && Trees.children(e).stream().allMatch(this::isOfKeys);
  }

  private Expression onInput(Expression e) {
    return e instanceof Attribute column
        ? requireNonNull(ofInput.get(column.exprId()))
        : e.mapChildren(this::onInput);
  }
}
