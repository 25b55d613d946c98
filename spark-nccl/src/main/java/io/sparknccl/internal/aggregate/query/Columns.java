package io.sparknccl.internal.aggregate.query;

import io.sparknccl.internal.aggregate.GroupBy;
import io.sparknccl.internal.aggregate.Keys;
import io.sparknccl.internal.aggregate.Measure;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.shims.Plans;
import io.sparknccl.internal.shims.Trees;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.types.StructType;

/** Collects the columns that the ranks take and those that they give, each only once. */
final class Columns {
  private final List<Expression> inputs = new ArrayList<>();
  private final List<Attribute> keys = new ArrayList<>();
  private final Map<Measure, List<Attribute>> measures = new LinkedHashMap<>();
  private StructType schema = new StructType();

  /** Starts with a query's grouping expressions. */
  Columns(List<Expression> grouping) {
    for (Expression named : grouping) {
      Expression key = named instanceof Alias alias ? alias.child() : named;
      checkComparable("a key", key);
      if (input(key) == keys.size()) {
        // Subqueries in the result refer to a plain column by its id.
        keys.add(
            key instanceof Attribute column
                ? column
                : Trees.attribute("key", key.dataType(), key.nullable()));
      }
    }
  }

  /** Declines a value that the GPU cannot compare as Spark does. */
  static void checkComparable(String role, Expression value) {
    if (!Keys.isComparable(value.dataType())) {
      throw new SourceDeclined(
          "the GPUs do not compare values of type %s, and %s is %s"
              .formatted(value.dataType().simpleString(), role, Plans.describe(value)));
    }
  }

  /** Returns the position of a value in the ranks' input. */
  int input(Expression value) {
    int known = indexOf(value);
    if (known >= 0) {
      return known;
    }
    inputs.add(value);
    schema = schema.add("input" + schema.size(), value.dataType(), value.nullable());
    return inputs.size() - 1;
  }

  /** Returns a measure's columns in the ranks' result. */
  List<Attribute> results(Measure measure) {
    return measures.computeIfAbsent(
        measure,
        added ->
            added.types(schema).stream()
                .map(type -> Trees.attribute("measure", type, added.isNullable()))
                .toList());
  }

  /** Returns the column of the ranks' result that has an expression's value, if that is a key. */
  Optional<Attribute> key(Expression e) {
    int index = e.foldable() ? -1 : indexOf(e);
    return index >= 0 && index < keys.size() ? Optional.of(keys.get(index)) : Optional.empty();
  }

  /** Ends the collecting. */
  GroupBy groupBy() {
    // A cuDF table has at least one column.
    if (inputs.isEmpty()) {
      input(Literal.TrueLiteral());
    }
    if (keys.isEmpty() && measures.isEmpty()) {
      results(new Measure.Count(Measure.NONE));
    }
    return new GroupBy(schema, keys.size(), List.copyOf(measures.keySet()));
  }

  /** Returns the projection of a plan that is the ranks' input. */
  LogicalPlan inputOf(LogicalPlan below) {
    List<Attribute> named =
        Arrays.stream(schema.fields())
            .map(f -> Trees.attribute(f.name(), f.dataType(), f.nullable()))
            .toList();
    return Trees.project(aliases(inputs, named), below);
  }

  /** Gives the ranks' result the columns that {@link #key} and {@link #results} have promised. */
  LogicalPlan bind(LogicalPlan result) {
    List<Attribute> promised =
        Stream.concat(keys.stream(), measures.values().stream().flatMap(List::stream)).toList();
    return Trees.project(aliases(Trees.output(result), promised), result);
  }

  private int indexOf(Expression value) {
    return IntStream.range(0, inputs.size())
        .filter(i -> inputs.get(i).semanticEquals(value))
        .findFirst()
        .orElse(-1);
  }

  private static List<Expression> aliases(
      List<? extends Expression> values, List<Attribute> names) {
    return IntStream.range(0, names.size())
        .mapToObj(i -> Trees.alias(values.get(i), names.get(i)))
        .toList();
  }
}
