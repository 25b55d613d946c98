package io.sparknccl.internal.table;

import io.sparknccl.internal.rows.BlockWriter;
import io.sparknccl.internal.rows.Layout;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** An expression for which cuDF gives exactly Spark's result, and that cannot fail. */
public sealed interface DeviceExpression extends Serializable {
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

  enum Operator {
    AND,
    OR,
    EQUAL,
    NULL_SAFE_EQUAL,
    LESS
  }
}
