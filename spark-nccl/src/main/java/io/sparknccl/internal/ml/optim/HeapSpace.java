package io.sparknccl.internal.ml.optim;

import dev.ludovic.netlib.blas.JavaBLAS;
import io.sparknccl.Buffer;
import io.sparknccl.internal.comm.RangeSplitter;
import java.util.Arrays;
import java.util.Objects;
import java.util.stream.IntStream;

/**
 * Vectors in Java arrays. Long ones are worked on by several threads, and no result depends on how
 * many.
 */
public final class HeapSpace implements Space {
  /** A sum is cut into spans of about this many elements, whatever the threads. */
  private static final int SPAN = 1 << 14;

  private final RangeSplitter splitter;

  /** A smooth function of arrays. */
  public interface ArrayObjective {
    /** Returns the value at a point, which it must not change, and fills in the gradient. */
    double evaluate(double[] point, double[] gradient);
  }

  public HeapSpace(int threads) {
    this.splitter = new RangeSplitter(threads);
  }

  /** Returns a function for an optimiser that works in a space of this class. */
  public static Optimizer.Objective adapt(ArrayObjective function) {
    return (point, gradient) ->
        function.evaluate(((OnHeap) point).whole(), ((OnHeap) gradient).whole());
  }

  @Override
  public Vec allocate(int length) {
    return of(new double[length]);
  }

  @Override
  public Vec of(double[] values) {
    return new OnHeap(values, 0, values.length);
  }

  @Override
  public void close() {
    splitter.close();
  }

  private final class OnHeap implements Vec {
    private final double[] array;
    private final int first;
    private final int length;

    OnHeap(double[] array, int first, int length) {
      this.array = array;
      this.first = first;
      this.length = length;
    }

    @Override
    public int length() {
      return length;
    }

    @Override
    public Vec slice(int from, int count) {
      return new OnHeap(array, first + Objects.checkFromIndexSize(from, count, length), count);
    }

    @Override
    public Vec set(Formula formula, double t, Vec... inputs) {
      OnHeap a = (OnHeap) inputs[0];
      OnHeap b = inputs.length > 1 ? (OnHeap) inputs[1] : a;
      OnHeap c = inputs.length > 2 ? (OnHeap) inputs[2] : a;
      OnHeap d = inputs.length > 3 ? (OnHeap) inputs[3] : a;
      splitter.run(
          length,
          (from, to) -> {
            if (formula == Formula.SUM && a.equals(this)) {
              // Most of an optimiser's time is here.
              JavaBLAS.getInstance()
                  .daxpy(to - from, t, b.array, b.first + from, 1, array, first + from, 1);
              return;
            }
            for (int i = from; i < to; i++) {
              array[first + i] = formula.of(t, a.get(i), b.get(i), c.get(i), d.get(i));
            }
          });
      return this;
    }

    @Override
    public double[] sumRows(Vec factors, int columns) {
      OnHeap by = (OnHeap) factors;
      // A span has enough rows for its sums to be small beside them.
      int step = Math.max(64, SPAN / columns);
      double[][] sums = new double[(by.length + step - 1) / step][columns];
      inRows(
          columns,
          (from, to) -> {
            // A span belongs to the range in which it starts.
            for (int span = (from + step - 1) / step; (long) span * step < to; span++) {
              int row = span * step;
              int rows = Math.min(step, by.length - row);
              for (int column = 0; column < columns; column++) {
                sums[span][column] =
                    JavaBLAS.getInstance()
                        .ddot(
                            rows,
                            array,
                            first + row * columns + column,
                            columns,
                            by.array,
                            by.first + row,
                            1);
              }
            }
          });
      double[] total = new double[columns];
      for (double[] span : sums) {
        Arrays.setAll(total, column -> total[column] + span[column]);
      }
      return total;
    }

    @Override
    public void scaleRows(Vec source, Vec factors, int columns) {
      OnHeap rows = (OnHeap) source;
      OnHeap by = (OnHeap) factors;
      inRows(
          columns,
          (from, to) -> {
            for (int row = from, i = from * columns; row < to; row++) {
              for (int column = 0; column < columns; column++, i++) {
                array[first + i] = rows.get(i) * by.get(row);
              }
            }
          });
    }

    @Override
    public void addToRows(Vec factors, double[] values) {
      OnHeap by = (OnHeap) factors;
      inRows(
          values.length,
          (from, to) -> {
            for (int row = from, i = first + from * values.length; row < to; row++) {
              for (double value : values) {
                array[i++] += by.get(row) * value;
              }
            }
          });
    }

    @Override
    public double min() {
      return Arrays.stream(array, first, first + length).min().orElse(Double.POSITIVE_INFINITY);
    }

    @Override
    public int[] between(double above, double most) {
      return IntStream.range(0, length).filter(i -> get(i) > above && get(i) <= most).toArray();
    }

    @Override
    public double[] at(int... positions) {
      return Arrays.stream(positions).mapToDouble(this::get).toArray();
    }

    @Override
    public double[] toArray() {
      return Arrays.copyOfRange(array, first, first + length);
    }

    @Override
    public void copyFrom(double[] values) {
      System.arraycopy(values, 0, array, first, length);
    }

    @Override
    public void copyFrom(Buffer source) {
      source.copyTo(whole());
    }

    @Override
    public void copyTo(Buffer target) {
      target.copyFrom(whole());
    }

    private double get(int i) {
      return array[first + i];
    }

    private double[] whole() {
      if (length != array.length) {
        throw new IllegalStateException("A slice has no array of its own");
      }
      return array;
    }

    /** Gives each row to the range of elements in which it starts. */
    private void inRows(int columns, RangeSplitter.Work work) {
      splitter.run(
          length,
          (from, to) -> work.run(-Math.floorDiv(-from, columns), -Math.floorDiv(-to, columns)));
    }
  }
}
