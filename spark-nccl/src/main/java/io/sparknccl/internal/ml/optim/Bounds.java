package io.sparknccl.internal.ml.optim;

import java.io.Serializable;
import java.util.Arrays;
import java.util.function.IntToDoubleFunction;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/** The least and the greatest value of each coordinate, which may be infinite. */
@SuppressWarnings("ArrayRecordComponent") // Bounds are never compared.
public record Bounds(double[] lower, double[] upper) implements Serializable {
  /** Returns bounds that allow everything, for the caller to narrow. */
  public static Bounds none(int length) {
    Bounds bounds = new Bounds(new double[length], new double[length]);
    Arrays.fill(bounds.lower, Double.NEGATIVE_INFINITY);
    Arrays.fill(bounds.upper, Double.POSITIVE_INFINITY);
    return bounds;
  }

  /** Whether it allows any value at every coordinate from that one. */
  public boolean isFreeFrom(int first) {
    return IntStream.range(first, lower.length)
        .allMatch(
            i -> lower[i] == Double.NEGATIVE_INFINITY && upper[i] == Double.POSITIVE_INFINITY);
  }

  /** Returns the bounds of coordinates that are multiplied by factors, none of them negative. */
  public Bounds times(IntToDoubleFunction factor) {
    UnaryOperator<double[]> scale =
        values ->
            IntStream.range(0, values.length)
                .mapToDouble(
                    i ->
                        Double.isInfinite(values[i])
                            ? values[i]
                            : values[i] * factor.applyAsDouble(i))
                .toArray();
    return new Bounds(scale.apply(lower), scale.apply(upper));
  }

  /** Moves a point inside. */
  public void clamp(double[] point) {
    Arrays.setAll(point, i -> Math.max(lower[i], Math.min(upper[i], point[i])));
  }
}
