package io.sparknccl.internal.table;

import io.sparknccl.internal.rows.BlockWriter;
import io.sparknccl.internal.rows.Layout;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** An expression for which the GPU gives exactly Spark's result, or declines the source. */
public sealed interface DeviceExpression extends Serializable {
  /**
   * The expressions that it refers to. Several may share one, so a walk must remember where it has
   * been.
   */
  default List<DeviceExpression> operands() {
    if (this instanceof Field field) {
      return List.of(field.struct());
    } else if (this instanceof Binary binary) {
      return List.of(binary.left(), binary.right());
    } else if (this instanceof Choice choice) {
      return List.of(choice.condition(), choice.first(), choice.second());
    } else if (this instanceof Compute compute) {
      return Stream.of(compute.left(), compute.right(), compute.guard())
          .filter(Objects::nonNull)
          .toList();
    }
    return this instanceof Unary unary ? List.of(unary.value()) : List.of();
  }

  /** A column of the source, by position. */
  record Input(int index) implements DeviceExpression {}

  /** Values, as the only column of a block. As an expression it has one, which every row gets. */
  @SuppressWarnings("ArrayRecordComponent") // Expressions are never compared.
  record Constant(Layout layout, byte[] block) implements DeviceExpression {
    /**
     * Makes a column of constants.
     *
     * @param values as Spark holds them internally
     */
    public static Constant of(DataType type, List<? extends @Nullable Object> values) {
      Layout layout = Layout.of(new StructType().add("constant", type));
      List<InternalRow> rows = new ArrayList<>();
      values.forEach(value -> rows.add(new GenericInternalRow(new @Nullable Object[] {value})));
      return new Constant(layout, BlockWriter.block(layout, rows));
    }

    public static Constant ofNull(DataType type) {
      return of(type, Collections.singletonList(null));
    }
  }

  record Field(DeviceExpression struct, int index) implements DeviceExpression {}

  /** An expression of one other. */
  sealed interface Unary extends DeviceExpression {
    DeviceExpression value();
  }

  /** A cast from one type of number to one that holds all its values, or to double. */
  record Widen(DeviceExpression value, Layout type) implements Unary {}

  record IsNull(DeviceExpression value) implements Unary {}

  record Not(DeviceExpression value) implements Unary {}

  /** Neither the choices nor the value are floating-point numbers, and no choice is null. */
  record In(DeviceExpression value, Constant choices) implements Unary {}

  /** Both sides have the same atomic type. */
  record Binary(Operator operator, DeviceExpression left, DeviceExpression right)
      implements DeviceExpression {}

  /** The first value where the condition is true, and otherwise the second. */
  record Choice(DeviceExpression condition, DeviceExpression first, DeviceExpression second)
      implements DeviceExpression {}

  /**
   * Arithmetic on numbers, or a cast of one. An operation of one operand has it on both sides.
   *
   * @param guard true for all rows where Spark would evaluate this; null if that is every row
   * @param text names the expression in a message
   */
  record Compute(
      Arithmetic operation,
      DeviceExpression left,
      DeviceExpression right,
      DataType type,
      OnError onError,
      @Nullable DeviceExpression guard,
      String text)
      implements DeviceExpression {}

  /** The order is that of arithmetic.cu. */
  enum Arithmetic {
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    QUOTIENT,
    REMAINDER,
    NEGATE,
    ABS,
    CAST
  }

  enum Operator {
    AND,
    OR,
    EQUAL,
    NULL_SAFE_EQUAL,
    LESS
  }
}
