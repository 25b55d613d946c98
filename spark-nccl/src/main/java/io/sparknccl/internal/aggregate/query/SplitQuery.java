package io.sparknccl.internal.aggregate.query;

import io.sparknccl.internal.aggregate.GroupBy;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.shims.DataFrames;
import io.sparknccl.internal.shims.Plans;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.shims.Trees;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression;
import org.apache.spark.sql.catalyst.plans.logical.Aggregate;
import org.apache.spark.sql.catalyst.plans.logical.Expand;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.plans.logical.Sort;
import org.apache.spark.sql.catalyst.plans.logical.SubqueryAlias;
import org.apache.spark.sql.catalyst.plans.logical.View;
import org.apache.spark.sql.catalyst.plans.logical.Window;
import org.apache.spark.sql.catalyst.plans.logical.WithCTE;
import org.apache.spark.sql.catalyst.trees.TreePattern;

/**
 * A query, cut around its topmost aggregate: the input below it, the ranks' work, and what Spark
 * evaluates above it. It is cut before Spark's optimiser, which then sees each part as a query.
 */
public final class SplitQuery {
  private final SparkSession spark;

  /** The nodes above the aggregate, from the root down. */
  private final List<LogicalPlan> above = new ArrayList<>();

  private final List<Expression> keys;
  private final Columns columns;
  private final Set<String> calls = new LinkedHashSet<>();
  private final List<Expression> results;
  private final GroupBy groupBy;
  private final LogicalPlan input;

  /**
   * Plans a query, and runs nothing.
   *
   * @throws SourceDeclined if Spark must run all of it
   */
  public static SplitQuery of(Dataset<Row> query) {
    // New expressions take their settings from the thread's active session.
    return query.sparkSession().withActive(() -> new SplitQuery(query));
  }

  private SplitQuery(Dataset<Row> query) {
    this.spark = query.sparkSession();
    Aggregate aggregate = descend(query.queryExecution().commandExecuted(), above);
    this.keys = ScalaBridge.callForSeq(aggregate, "groupingExpressions", Expression.class);
    this.columns = new Columns(keys);
    this.results =
        ScalaBridge.callForSeq(aggregate, "aggregateExpressions", Expression.class).stream()
            .map(
                result ->
                    result instanceof Alias named
                        ? Trees.alias(overMeasures(named.child()), named.toAttribute())
                        : result)
            .toList();
    this.groupBy = columns.groupBy();
    this.input =
        columns.inputOf(
            keys.isEmpty() ? aggregate.child() : KeyFilters.filteredInput(aggregate, above));
    Stream<Expression> later =
        Stream.concat(
            results.stream(), above.stream().flatMap(node -> Trees.expressions(node).stream()));
    if (input.containsPattern(TreePattern.CURRENT_LIKE())
        && later.anyMatch(e -> e.containsPattern(TreePattern.CURRENT_LIKE()))) {
      throw new SourceDeclined("the current time must be the same below and above the aggregate");
    } else if (!above.isEmpty() && Plans.observes(input)) {
      // A call that fails on a value which Spark never evaluates would complete it too early.
      throw new SourceDeclined("its input is observed, and it has more than an aggregate");
    }
  }

  public GroupBy groupBy() {
    return groupBy;
  }

  /** The rows of {@link GroupBy#input}. */
  public Dataset<Row> input() {
    List<LogicalPlan> definitions = above.stream().filter(WithCTE.class::isInstance).toList();
    return below(definitions, input);
  }

  /** Returns the query's result, given rows of {@link GroupBy#resultSchema}. */
  public Dataset<Row> finish(Dataset<Row> measured) {
    return below(above, Trees.project(results, columns.bind(measured.queryExecution().analyzed())));
  }

  /** Whether Spark sorts the groups afterwards. */
  public boolean reorders() {
    return above.stream().anyMatch(node -> node instanceof Sort || node instanceof Window);
  }

  /** Such as {@code sum(amount) for each shop}. */
  public String describeAggregate() {
    String what = calls.isEmpty() ? "the groups" : Messages.list(List.copyOf(calls));
    return keys.isEmpty()
        ? what + " of all rows"
        : what + " for each " + Messages.list(keys.stream().map(Plans::describe).toList());
  }

  /** The steps above the aggregate, in the order in which they run. */
  public List<String> describeRest() {
    List<String> steps = new ArrayList<>(List.of("the final arithmetic"));
    above.stream()
        .filter(
            node ->
                !(node instanceof SubqueryAlias
                    || node instanceof WithCTE
                    || node instanceof Project
                    || node instanceof View))
        .forEach(node -> steps.add(1, node.nodeName()));
    return steps;
  }

  private static Aggregate descend(LogicalPlan root, List<LogicalPlan> above) {
    LogicalPlan node = root;
    while (!(node instanceof Aggregate found)) {
      List<LogicalPlan> children = Trees.children(node);
      if (children.size() != 1 && !(node instanceof WithCTE)) {
        throw new SourceDeclined("the query has no aggregate above its " + node.nodeName());
      } else if (node instanceof WithCTE && !node.deterministic()) {
        // Both parts may refer to it, and would see different rows.
        throw new SourceDeclined("a query with a WITH clause is not deterministic");
      }
      above.add(node);
      node = children.get(children.size() - 1);
    }
    if (found.child() instanceof Expand) {
      throw new SourceDeclined("only Spark computes a rollup, a cube or grouping sets");
    }
    return found;
  }

  private Expression overMeasures(Expression e) {
    if (e instanceof AggregateExpression call) {
      calls.add(Plans.describe(call));
      return AggregateCall.translate(call, columns);
    }
    Optional<Attribute> key = e instanceof NamedExpression ? Optional.empty() : columns.key(e);
    return key.isPresent() ? key.get() : e.mapChildren(this::overMeasures);
  }

  private Dataset<Row> below(List<LogicalPlan> nodes, LogicalPlan bottom) {
    LogicalPlan plan = bottom;
    for (int i = nodes.size() - 1; i >= 0; i--) {
      plan = Trees.withLastChild(nodes.get(i), plan);
    }
    return DataFrames.ofPlan(spark, plan);
  }
}
