package io.sparknccl.internal.aggregate;

import io.sparknccl.internal.comm.RangeSplitter;
import io.sparknccl.internal.rows.Heap;
import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;

/** Arrays of doubles that are stored without their zeros where most are. */
public final class SparseArrays {
  private SparseArrays() {}

  /**
   * Returns consecutive slices of the array, or the positions and then the values of all that is
   * not zero.
   */
  public static Iterator<Object> pieces(double[] values) {
    int count = 0;
    for (int i = 0; i < values.length && count <= values.length / 4; i++) {
      count += Double.doubleToRawLongBits(values[i]) == 0 ? 0 : 1;
    }
    if (count > values.length / 4) {
      return slices(values);
    }
    int[] positions = new int[count];
    double[] stored = new double[count];
    for (int i = 0, at = 0; at < count; i++) {
      if (Double.doubleToRawLongBits(values[i]) != 0) {
        positions[at] = i;
        stored[at++] = values[i];
      }
    }
    return List.<Object>of(positions, stored).iterator();
  }

  /** Adds the next array that {@link #pieces} made. */
  public static void add(Iterator<Object> pieces, double[] total, RangeSplitter splitter) {
    Object first = pieces.next();
    if (first instanceof int[] positions) {
      double[] stored = (double[]) pieces.next();
      for (int i = 0; i < positions.length; i++) {
        total[positions[i]] += stored[i];
      }
      return;
    }
    int start = add((double[]) first, total, 0, splitter);
    while (start < total.length) {
      start = add((double[]) pieces.next(), total, start, splitter);
    }
  }

  /** The size of a piece that is an array of ints, longs or doubles. */
  public static long bytes(Object piece) {
    return (piece instanceof int[] ? 4L : 8L) * Array.getLength(piece);
  }

  /** Spark holds a few pieces at once as it reads them back, so each is small beside the heap. */
  private static Iterator<Object> slices(double[] values) {
    int step = (int) Math.min(values.length, Heap.usable() / 32 / Double.BYTES);
    return IntStream.iterate(0, from -> from < values.length, from -> from + step)
        .<Object>mapToObj(
            from ->
                step == values.length
                    ? values
                    : Arrays.copyOfRange(values, from, Math.min(values.length, from + step)))
        .iterator();
  }

  /** Returns where the slice ends. */
  private static int add(double[] slice, double[] total, int start, RangeSplitter splitter) {
    splitter.run(
        slice.length,
        (from, to) -> {
          for (int i = from; i < to; i++) {
            total[start + i] += slice[i];
          }
        });
    return start + slice.length;
  }
}
