package io.sparknccl.internal.aggregate.query;

import io.sparknccl.internal.aggregate.Keys;
import io.sparknccl.internal.aggregate.Measure;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.shims.Interpolation;
import io.sparknccl.internal.shims.Plans;
import io.sparknccl.internal.shims.Trees;
import io.sparknccl.internal.table.OnError;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.sql.catalyst.expressions.And;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.catalyst.expressions.Divide;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.GreaterThan;
import org.apache.spark.sql.catalyst.expressions.If;
import org.apache.spark.sql.catalyst.expressions.IsNotNull;
import org.apache.spark.sql.catalyst.expressions.KnownNotNull;
import org.apache.spark.sql.catalyst.expressions.KnownNullable;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.RuntimeReplaceable;
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression;
import org.apache.spark.sql.catalyst.expressions.aggregate.Average;
import org.apache.spark.sql.catalyst.expressions.aggregate.Corr;
import org.apache.spark.sql.catalyst.expressions.aggregate.Count;
import org.apache.spark.sql.catalyst.expressions.aggregate.CovPopulation;
import org.apache.spark.sql.catalyst.expressions.aggregate.CovSample;
import org.apache.spark.sql.catalyst.expressions.aggregate.DeclarativeAggregate;
import org.apache.spark.sql.catalyst.expressions.aggregate.Max;
import org.apache.spark.sql.catalyst.expressions.aggregate.Min;
import org.apache.spark.sql.catalyst.expressions.aggregate.Percentile;
import org.apache.spark.sql.catalyst.expressions.aggregate.StddevPop;
import org.apache.spark.sql.catalyst.expressions.aggregate.StddevSamp;
import org.apache.spark.sql.catalyst.expressions.aggregate.Sum;
import org.apache.spark.sql.catalyst.expressions.aggregate.VariancePop;
import org.apache.spark.sql.catalyst.expressions.aggregate.VarianceSamp;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.NumericType;
import scala.Option;

/**
 * Turns one call of an aggregate function into measures, and an expression of Spark's over them.
 * Where it can, that is the function's own last step, which keeps its types, nulls and errors.
 */
final class AggregateCall {
  /** Spark's optimiser averages decimals as doubles if the result has at most these digits. */
  private static final int DOUBLE_DIGITS = 15;

  private final AggregateExpression call;
  private final Columns columns;
  private List<Integer> distinct = List.of();

  private AggregateCall(AggregateExpression call, Columns columns) {
    this.call = call;
    this.columns = columns;
  }

  /** Returns the call's value, or declines it. */
  static Expression translate(AggregateExpression call, Columns columns) {
    Expression function = call.aggregateFunction();
    while (function instanceof RuntimeReplaceable shorthand) {
      function = shorthand.replacement();
    }
    Expression value = new AggregateCall(call, columns).valueOf(function);
    if (value.nullable() == call.nullable()) {
      return value;
    }
    return call.nullable() ? new KnownNullable(value) : new KnownNotNull(value);
  }

  private Expression valueOf(Expression function) {
    List<Expression> arguments = Trees.children(function);
    if (function instanceof Count && !arguments.isEmpty()) {
      return count(arguments);
    } else if (function instanceof Min || function instanceof Max) {
      Columns.checkComparable("an argument", arguments.get(0));
      return columns
          .results(new Measure.Extreme(input(arguments.get(0)), function instanceof Max))
          .get(0);
    } else if (function instanceof Sum sum) {
      int input = inputs(arguments).get(0);
      return unlessZero(countOf(input, sum.child()), total(input, sum.dataType(), OnError.of(sum)));
    } else if (function instanceof Average average) {
      return average(average, inputs(arguments).get(0));
    } else if (function instanceof VarianceSamp
        || function instanceof VariancePop
        || function instanceof StddevSamp
        || function instanceof StddevPop) {
      List<Attribute> moments =
          results(new Measure.Moments(inputs(arguments).get(0), Measure.NONE));
      return lastStep(function, Map.of("n", moments.get(0), "m2", moments.get(1)));
    } else if (function instanceof CovSample
        || function instanceof CovPopulation
        || function instanceof Corr) {
      List<Integer> both = inputs(arguments);
      List<Attribute> moments = results(new Measure.Moments(both.get(0), both.get(1)));
      return lastStep(
          function,
          Map.of(
              "n",
              moments.get(0),
              "xMk",
              moments.get(1),
              "yMk",
              moments.get(2),
              "ck",
              moments.get(3)));
    } else if (function instanceof Percentile percentile) {
      return percentile(percentile);
    }
    throw unsupported();
  }

  private Expression count(List<Expression> arguments) {
    Expression first = arguments.get(0);
    Optional<Expression> present =
        arguments.stream()
            .filter(Expression::nullable)
            .<Expression>map(IsNotNull::new)
            .reduce(And::new);
    if (call.isDistinct()) {
      List<Expression> values = new ArrayList<>(arguments);
      if (arguments.size() > 1 && present.isPresent()) {
        values.set(0, onlyIf(present.get(), first));
      }
      return results(new Measure.Count(inputs(values).get(0))).get(0);
    }
    boolean plain =
        arguments.size() == 1 && first.nullable() && Keys.isComparable(first.dataType());
    Expression counted =
        plain
            ? first
            : present
                .map(test -> onlyIf(test, Literal.TrueLiteral()))
                .orElse(Literal.TrueLiteral());
    boolean allRows = !counted.nullable() && call.filter().isEmpty();
    return results(new Measure.Count(allRows ? Measure.NONE : input(counted))).get(0);
  }

  private Expression average(Average average, int input) {
    Expression count = countOf(input, average.child());
    if (average.child().dataType() instanceof DecimalType decimal
        && decimal.precision() + 4 <= DOUBLE_DIGITS) {
      Expression mean =
          new Divide(results(new Measure.RealSum(input)).get(0), cast(count, DataTypes.DoubleType));
      Expression scaled =
          new Divide(mean, new Literal(Math.pow(10, decimal.scale()), DataTypes.DoubleType));
      return unlessZero(count, cast(scaled, average.dataType()));
    }
    // Whether Spark notices that this total overflows depends on its plan.
    return lastStep(
        average,
        Map.of("sum", total(input, average.sumDataType(), OnError.DECLINE), "count", count));
  }

  private Expression percentile(Percentile function) {
    Expression frequency = function.frequencyExpression();
    if (call.isDistinct()
        || function.reverse()
        || !(function.child().dataType() instanceof NumericType)
        || !frequency.foldable()
        || !(frequency.eval(null) instanceof Number times && times.longValue() == 1)) {
      throw unsupported();
    }
    int input = input(cast(function.child(), DataTypes.DoubleType));
    Object asked = function.percentageExpression().eval(null);
    double[] fractions =
        asked instanceof ArrayData array ? array.toDoubleArray() : new double[] {(Double) asked};
    if (fractions.length == 0) {
      throw unsupported();
    }
    boolean addsDifference = Interpolation.addsDifference();
    List<Expression> values =
        Arrays.stream(fractions)
            .<Expression>mapToObj(
                fraction -> results(new Measure.Percentile(input, fraction, addsDifference)).get(0))
            .toList();
    return unlessZero(
        countOf(input, function.child()),
        asked instanceof ArrayData ? Trees.array(values) : values.get(0));
  }

  private Expression total(int input, DataType type, OnError overflow) {
    if (type instanceof DoubleType) {
      return results(new Measure.RealSum(input)).get(0);
    }
    return results(new Measure.ExactSum(input, type, overflow)).get(0);
  }

  private Expression countOf(int input, Expression argument) {
    boolean allRows = !argument.nullable() && call.filter().isEmpty();
    return results(new Measure.Count(allRows ? Measure.NONE : input)).get(0);
  }

  /** Adds the arguments that {@code DISTINCT} applies to. */
  private List<Integer> inputs(List<Expression> arguments) {
    arguments.forEach(argument -> Columns.checkComparable("an argument", argument));
    List<Integer> inputs = arguments.stream().map(this::input).toList();
    distinct = call.isDistinct() ? inputs : List.of();
    return inputs;
  }

  /** A row that the call's {@code FILTER} rejects becomes a null. */
  private int input(Expression argument) {
    return columns.input(
        call.filter().isEmpty() ? argument : onlyIf(call.filter().get(), argument));
  }

  private List<Attribute> results(Measure measure) {
    return columns.results(distinct.isEmpty() ? measure : new Measure.Distinct(distinct, measure));
  }

  /** Returns how Spark makes a function's result from its buffer, given that buffer's fields. */
  private Expression lastStep(Expression function, Map<String, Expression> buffer) {
    return substitute(((DeclarativeAggregate) function).evaluateExpression(), buffer);
  }

  private Expression substitute(Expression e, Map<String, Expression> buffer) {
    if (e instanceof Attribute field) {
      return Optional.ofNullable(buffer.get(field.name())).orElseThrow(this::unsupported);
    }
    return e.mapChildren(child -> substitute(child, buffer));
  }

  private SourceDeclined unsupported() {
    return new SourceDeclined("only Spark computes " + Plans.describe(call));
  }

  private static Expression onlyIf(Expression condition, Expression value) {
    return new If(condition, value, new Literal(null, value.dataType()));
  }

  private static Expression unlessZero(Expression count, Expression value) {
    return onlyIf(new GreaterThan(count, new Literal(0L, DataTypes.LongType)), value);
  }

  private static Expression cast(Expression value, DataType type) {
    return value.dataType().equals(type) ? value : new Cast(value, type, Option.empty());
  }
}
