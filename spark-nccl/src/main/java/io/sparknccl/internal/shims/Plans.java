package io.sparknccl.internal.shims;

import java.util.ArrayList;
import java.util.List;
import org.apache.commons.lang3.StringUtils;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.UserDefinedExpression;
import org.apache.spark.sql.catalyst.plans.QueryPlan;
import org.apache.spark.sql.catalyst.plans.logical.CollectMetrics;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.ObjectConsumer;
import org.apache.spark.sql.catalyst.plans.logical.TypedFilter;
import org.apache.spark.sql.catalyst.trees.TreeNode;

/** Questions about a query's plan and its expressions. */
public final class Plans {
  private Plans() {}

  /** Whether it has a user-defined function, in any language, or a typed transformation. */
  public static boolean runsUserCode(TreeNode<?> node) {
    if (node instanceof UserDefinedExpression
        || node instanceof ObjectConsumer
        || node instanceof TypedFilter) {
      return true;
    }
    List<Object> below = new ArrayList<>(ScalaBridge.callForSeq(node, "children", Object.class));
    if (node instanceof QueryPlan) {
      below.addAll(ScalaBridge.callForSeq(node, "expressions", Object.class));
    }
    return below.stream().anyMatch(child -> runsUserCode((TreeNode<?>) child));
  }

  /** Whether it collects the metrics of an observation. */
  public static boolean observes(LogicalPlan plan) {
    return plan instanceof CollectMetrics
        || Trees.children(plan).stream().anyMatch(Plans::observes);
  }

  /** An expression as SQL, for a message. */
  public static String describe(Expression e) {
    return StringUtils.abbreviate(e.sql(), 200);
  }
}
