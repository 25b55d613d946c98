package io.sparknccl.internal.shims;

import java.util.ArrayList;
import java.util.List;
import org.apache.commons.lang3.reflect.MethodUtils;
import org.apache.spark.sql.catalyst.expressions.Abs;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.CreateArray;
import org.apache.spark.sql.catalyst.expressions.ExprId;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.UnaryMinus;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.types.DataTypeUtils;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.Metadata;
import org.apache.spark.sql.types.StructField;
import scala.Option;

/** Reads and builds nodes of Spark's plans and expressions, whose signatures differ by version. */
public final class Trees {
  private Trees() {}

  public static List<Expression> children(Expression node) {
    return ScalaBridge.callForSeq(node, "children", Expression.class);
  }

  public static List<LogicalPlan> children(LogicalPlan node) {
    return ScalaBridge.callForSeq(node, "children", LogicalPlan.class);
  }

  public static List<Attribute> output(LogicalPlan node) {
    return ScalaBridge.callForSeq(node, "output", Attribute.class);
  }

  /** The expressions of one node. */
  public static List<Expression> expressions(LogicalPlan node) {
    return ScalaBridge.callForSeq(node, "expressions", Expression.class);
  }

  /**
   * Returns {@code LEGACY}, {@code ANSI} or {@code TRY} for arithmetic, a cast, a sum or a mean.
   */
  public static String evalMode(Expression e) {
    if (e instanceof UnaryMinus minus) {
      return minus.failOnError() ? "ANSI" : "LEGACY";
    } else if (e instanceof Abs abs) {
      return abs.failOnError() ? "ANSI" : "LEGACY";
    }
    // Spark 4.1 moved the mode of some of them into a context.
    Object holder =
        MethodUtils.getAccessibleMethod(e.getClass(), "evalContext") == null
            ? e
            : ScalaBridge.call(e, "evalContext", List.of());
    return ScalaBridge.call(holder, "evalMode", List.of()).toString();
  }

  /** Returns a column with an id of its own. */
  public static Attribute attribute(String name, DataType type, boolean nullable) {
    return DataTypeUtils.toAttribute(new StructField(name, type, nullable, Metadata.empty()));
  }

  /** Returns a value under a column's name, id and metadata. */
  public static Expression alias(Expression value, Attribute column) {
    Object none = ScalaBridge.list(List.of());
    return (Expression)
        ScalaBridge.reflect(
            () ->
                Alias.class
                    .getConstructor(
                        Expression.class,
                        String.class,
                        ExprId.class,
                        ScalaBridge.SEQ,
                        Option.class,
                        ScalaBridge.SEQ)
                    .newInstance(
                        value,
                        column.name(),
                        column.exprId(),
                        none,
                        Option.apply(column.metadata()),
                        none));
  }

  public static Expression array(List<Expression> elements) {
    return (Expression)
        ScalaBridge.reflect(
            () ->
                CreateArray.class
                    .getConstructor(ScalaBridge.SEQ)
                    .newInstance(ScalaBridge.list(elements)));
  }

  /** Returns a projection of resolved columns, which the analyser will skip. */
  public static LogicalPlan project(List<? extends Expression> columns, LogicalPlan child) {
    LogicalPlan project =
        (LogicalPlan)
            ScalaBridge.reflect(
                () ->
                    Project.class
                        .getConstructor(ScalaBridge.SEQ, LogicalPlan.class)
                        .newInstance(ScalaBridge.list(columns), child));
    project.setAnalyzed();
    return project;
  }

  /** Returns a resolved node with another last child, which has the same columns. */
  public static LogicalPlan withLastChild(LogicalPlan node, LogicalPlan child) {
    List<LogicalPlan> children = new ArrayList<>(children(node));
    children.set(children.size() - 1, child);
    LogicalPlan copy =
        (LogicalPlan)
            ScalaBridge.call(
                node, "withNewChildren", List.of(ScalaBridge.SEQ), ScalaBridge.list(children));
    copy.setAnalyzed();
    return copy;
  }
}
