package io.sparknccl.internal.aggregate;

import io.sparknccl.internal.comm.RangeSplitter;
import java.lang.reflect.Array;
import java.util.Iterator;
import java.util.List;

/** Arrays of doubles that are stored without their zeros where most are. */
public final class SparseArrays {
  private SparseArrays() {}

  /** Returns the array itself, or the positions and then the values of all that is not zero. */
  public static List<Object> pieces(double[] values) {
    int count = 0;
    for (int i = 0; i < values.length && count <= values.length / 4; i++) {
      count += Double.doubleToRawLongBits(values[i]) == 0 ? 0 : 1;
    }
    if (count > values.length / 4) {
      return List.of(values);
    }
    int[] positions = new int[count];
    double[] stored = new double[count];
    for (int i = 0, at = 0; at < count; i++) {
      if (Double.doubleToRawLongBits(values[i]) != 0) {
        positions[at] = i;
        stored[at++] = values[i];
      }
    }
    return List.of(positions, stored);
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
    double[] values = (double[]) first;
    splitter.run(
        total.length,
        (from, to) -> {
          for (int i = from; i < to; i++) {
            total[i] += values[i];
          }
        });
  }

  /** The size of a piece that is an array of ints, longs or doubles. */
  public static long bytes(Object piece) {
    return (piece instanceof int[] ? 4L : 8L) * Array.getLength(piece);
  }
}
