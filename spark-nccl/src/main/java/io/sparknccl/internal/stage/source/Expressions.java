package io.sparknccl.internal.stage.source;

import static java.util.Objects.requireNonNull;

import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.table.DeviceExpression;
import io.sparknccl.internal.table.DeviceExpression.Operator;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.commons.lang3.StringUtils;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.And;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.BinaryComparison;
import org.apache.spark.sql.catalyst.expressions.BinaryOperator;
import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.catalyst.expressions.EqualNullSafe;
import org.apache.spark.sql.catalyst.expressions.EqualTo;
import org.apache.spark.sql.catalyst.expressions.ExprId;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.GetStructField;
import org.apache.spark.sql.catalyst.expressions.GreaterThan;
import org.apache.spark.sql.catalyst.expressions.GreaterThanOrEqual;
import org.apache.spark.sql.catalyst.expressions.In;
import org.apache.spark.sql.catalyst.expressions.InSet;
import org.apache.spark.sql.catalyst.expressions.IsNotNull;
import org.apache.spark.sql.catalyst.expressions.IsNull;
import org.apache.spark.sql.catalyst.expressions.LessThan;
import org.apache.spark.sql.catalyst.expressions.LessThanOrEqual;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.Not;
import org.apache.spark.sql.catalyst.expressions.Or;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.types.AtomicType;
import org.apache.spark.sql.types.BinaryType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructType;

/** Translates the few of Spark's expressions that the GPU evaluates, and declines the rest. */
final class Expressions {
  /** Each holds every value of those before it, or is what Spark rounds them to. */
  private static final List<DataType> WIDENING =
      List.of(
          DataTypes.ByteType,
          DataTypes.ShortType,
          DataTypes.IntegerType,
          DataTypes.LongType,
          DataTypes.FloatType,
          DataTypes.DoubleType);

  private final Map<ExprId, DeviceExpression> attributes = new HashMap<>();

  /**
   * @param columns what each of the plan's columns stands for
   */
  Expressions(SparkPlan plan, List<DeviceExpression> columns) {
    List<Attribute> output = ScalaBridge.callForSeq(plan, "output", Attribute.class);
    for (int i = 0; i < output.size(); i++) {
      attributes.put(output.get(i).exprId(), columns.get(i));
    }
  }

  DeviceExpression translate(Expression e) {
    if (e instanceof Attribute attribute) {
      return requireNonNull(attributes.get(attribute.exprId()));
    } else if (e instanceof Alias alias) {
      return translate(alias.child());
    } else if (e instanceof Literal literal && isStorable(e.dataType())) {
      return DeviceExpression.Constant.of(e.dataType(), Collections.singletonList(literal.value()));
    } else if (e instanceof GetStructField field) {
      return new DeviceExpression.Field(translate(field.child()), field.ordinal());
    } else if (e instanceof Cast cast && widens(cast.child().dataType(), e.dataType())) {
      Layout type = Layout.of(new StructType().add("cast", e.dataType())).child(0);
      return new DeviceExpression.Widen(translate(cast.child()), type);
    } else if (e instanceof IsNull test) {
      return new DeviceExpression.IsNull(translate(test.child()));
    } else if (e instanceof IsNotNull test) {
      return not(new DeviceExpression.IsNull(translate(test.child())));
    } else if (e instanceof Not not) {
      return not(translate(not.child()));
    } else if (e instanceof And || e instanceof Or) {
      BinaryOperator both = (BinaryOperator) e;
      return binary(e instanceof And ? Operator.AND : Operator.OR, both.left(), both.right());
    } else if (e instanceof BinaryComparison comparison
        && isComparable(comparison.left().dataType())) {
      return compare(comparison);
    } else if (e instanceof In in) {
      List<Expression> list = ScalaBridge.callForSeq(in, "list", Expression.class);
      if (list.stream().allMatch(Literal.class::isInstance)) {
        return in(e, in.value(), list.stream().map(c -> ((Literal) c).value()).toList());
      }
    } else if (e instanceof InSet in) {
      return in(e, in.child(), ScalaBridge.callForSeq(in, "hset", Object.class));
    }
    throw unsupported(e);
  }

  private DeviceExpression compare(BinaryComparison e) {
    if (e instanceof EqualTo) {
      return binary(Operator.EQUAL, e.left(), e.right());
    } else if (e instanceof EqualNullSafe) {
      return binary(Operator.NULL_SAFE_EQUAL, e.left(), e.right());
    } else if (e instanceof LessThan) {
      return binary(Operator.LESS, e.left(), e.right());
    } else if (e instanceof GreaterThan) {
      return binary(Operator.LESS, e.right(), e.left());
    } else if (e instanceof LessThanOrEqual) {
      return not(binary(Operator.LESS, e.right(), e.left()));
    } else if (e instanceof GreaterThanOrEqual) {
      return not(binary(Operator.LESS, e.left(), e.right()));
    }
    throw unsupported(e);
  }

  private DeviceExpression in(Expression whole, Expression value, List<?> choices) {
    DataType type = value.dataType();
    // Spark's two forms of IN do not agree on NaN and -0.0.
    boolean real = type instanceof FloatType || type instanceof DoubleType;
    if (real
        || !isComparable(type)
        || choices.isEmpty()
        || choices.stream().anyMatch(Objects::isNull)) {
      throw unsupported(whole);
    }
    return new DeviceExpression.In(translate(value), DeviceExpression.Constant.of(type, choices));
  }

  private DeviceExpression binary(Operator operator, Expression left, Expression right) {
    return new DeviceExpression.Binary(operator, translate(left), translate(right));
  }

  private static DeviceExpression not(DeviceExpression value) {
    return new DeviceExpression.Not(value);
  }

  private static boolean widens(DataType from, DataType to) {
    return WIDENING.contains(from) && WIDENING.indexOf(from) < WIDENING.indexOf(to);
  }

  /** A string with a collation is not the plain type. */
  private static boolean isComparable(DataType type) {
    return type instanceof StringType
        ? type.catalogString().equals("string")
        : type instanceof AtomicType && !(type instanceof BinaryType) && isStorable(type);
  }

  private static boolean isStorable(DataType type) {
    try {
      Layout.of(new StructType().add("value", type));
      return true;
    } catch (IllegalArgumentException e) {
      return false;
    }
  }

  private static SourceDeclined unsupported(Expression e) {
    return new SourceDeclined("only Spark evaluates " + StringUtils.abbreviate(e.sql(), 200));
  }
}
