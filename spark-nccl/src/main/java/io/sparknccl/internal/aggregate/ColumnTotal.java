package io.sparknccl.internal.aggregate;

import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.comm.RangeSplitter;
import java.util.Arrays;
import java.util.Iterator;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.GenericArrayData;
import org.jspecify.annotations.Nullable;

/** One column's aggregate on a rank: first over its partitions, then over all ranks. */
final class ColumnTotal {
  private final ColumnRule rule;
  private final Shape shape;
  private final Accumulator accumulator;
  private final long[] nulls;

  /**
   * @param shape over all the input
   */
  ColumnTotal(ColumnRule rule, Shape shape) {
    this.rule = rule;
    this.shape = shape;
    this.accumulator = rule.newAccumulator(shape.length());
    this.nulls = new long[shape.hasNullElements() ? shape.length() : 0];
  }

  /** Takes the pieces of {@link ColumnPartial#addPiecesTo}. */
  void merge(Shape partial, Iterator<Object> pieces, RangeSplitter splitter) {
    if (partial.rows() > 0) {
      Object state = pieces.next();
      splitter.run(shape.length(), (from, to) -> accumulator.merge(state, from, to));
    }
    if (partial.hasNullElements()) {
      long[] more = (long[]) pieces.next();
      Arrays.setAll(nulls, i -> nulls[i] + more[i]);
    }
  }

  /** As {@link Accumulator#share}. */
  Runnable share(Communicator communicator) {
    if (nulls.length > 0) {
      Accumulator.reduceInPlace(communicator, communicator.wrap(nulls), ReduceOp.SUM);
    }
    return accumulator.share(communicator);
  }

  /** The aggregate as Spark holds it internally. */
  @Nullable Object result() {
    if (shape.rows() == 0) {
      return null;
    }
    return switch (rule.form()) {
      case SCALAR -> at(0);
      case ARRAY -> {
        Object[] values = new Object[shape.length()];
        for (int i = 0; i < values.length; i++) {
          values[i] = at(i);
        }
        yield new GenericArrayData(values);
      }
      case VECTOR -> {
        ArrayData dense = accumulator.doubles(shape.length(), shape.rows());
        yield new GenericInternalRow(new Object[] {ColumnPartial.DENSE, null, null, dense});
      }
    };
  }

  private @Nullable Object at(int position) {
    long count = shape.rows() - (nulls.length > 0 ? nulls[position] : 0);
    try {
      return count == 0 ? null : accumulator.result(position, count);
    } catch (ArithmeticException e) {
      String where = rule.form() == ColumnRule.Form.SCALAR ? "" : " at position " + position;
      throw new ArithmeticException(
          "Cannot take the %s of column `%s`%s: %s. Cast the column to double."
              .formatted(rule.op(), rule.name(), where, e.getMessage()));
    }
  }
}
