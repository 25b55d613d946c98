package io.sparknccl.internal.shims;

import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.UserDefinedExpression;
import org.apache.spark.sql.catalyst.plans.QueryPlan;
import org.apache.spark.sql.catalyst.plans.logical.ObjectConsumer;
import org.apache.spark.sql.catalyst.plans.logical.TypedFilter;
import org.apache.spark.sql.catalyst.trees.TreeNode;

/** Questions about a query's plan. */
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
}
