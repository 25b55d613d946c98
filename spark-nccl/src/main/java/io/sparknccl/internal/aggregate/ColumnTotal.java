package io.sparknccl.internal.aggregate;

import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.comm.RangeSplitter;
import java.util.Arrays;
import java.util.Iterator;
import org.jspecify.annotations.Nullable;

/** One column's aggregate on a rank: first over its partitions, then over all ranks. */
final class ColumnTotal {
  private final ColumnRule rule;
  private final Shape shape;
  private final Accumulator accumulator;
  private final long[] nulls;
  private final VectorAdder adder;

  /**
   * @param shape over all the input
   */
  ColumnTotal(ColumnRule rule, Shape shape) {
    this.rule = rule;
    this.shape = shape;
    this.accumulator = rule.newAccumulator(shape.length());
    this.adder = new VectorAdder(rule, accumulator, shape.length());
    this.nulls = new long[shape.hasNullElements() ? shape.length() : 0];
  }

  /** Takes the pieces of {@link ColumnPartial#addPiecesTo}. */
  void merge(Shape partial, Iterator<Object> pieces, RangeSplitter splitter) {
    if (partial.rows() > 0) {
      Object state = pieces.next();
      if (state instanceof int[] positions) {
        adder.add(positions, (double[]) pieces.next());
      } else {
        splitter.run(shape.length(), (from, to) -> accumulator.merge(state, from, to));
      }
    }
    if (partial.hasNullElements()) {
      long[] more = (long[]) pieces.next();
      Arrays.setAll(nulls, i -> nulls[i] + more[i]);
    }
  }

  /** As {@link Accumulator#share}. */
  Runnable share(Communicator communicator) {
    if (nulls.length > 0) {
      Accumulator.reduceInPlace(communicator, communicator.wrap(nulls), ReduceOp.SUM, 0);
    }
    return accumulator.share(communicator, 0);
  }

  /** The aggregate as Spark holds it internally. */
  @Nullable Object result() {
    long rows = shape.rows();
    return rows == 0
        ? null
        : rule.result(
            accumulator, 0, shape.length(), rows, i -> rows - (nulls.length > 0 ? nulls[i] : 0));
  }
}
