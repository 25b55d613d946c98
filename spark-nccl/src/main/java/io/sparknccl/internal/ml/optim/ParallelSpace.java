package io.sparknccl.internal.ml.optim;

import breeze.generic.UFunc;
import breeze.linalg.DenseVector;
import breeze.math.MutableFiniteCoordinateField;
import dev.ludovic.netlib.blas.JavaBLAS;
import io.sparknccl.internal.comm.RangeSplitter;
import java.lang.reflect.Proxy;
import java.util.Arrays;

/**
 * Breeze's space of dense vectors, with its dot product and its scaled add on several threads. An
 * L-BFGS step makes fifty of those, which for a million coefficients take far longer than a
 * gradient on a GPU. Work is cut into fixed <i>spans</i>, so the result does not depend on the
 * threads.
 */
final class ParallelSpace {
  private static final int SPAN = 1 << 14;

  private ParallelSpace() {}

  @SuppressWarnings({
    "unchecked",
    "serial"
  }) // Breeze's operators are serializable; these never travel.
  static MutableFiniteCoordinateField<DenseVector<Object>, Object, Object> on(
      RangeSplitter threads) {
    MutableFiniteCoordinateField<DenseVector<Object>, Object, Object> serial =
        DenseVector.space_Double();
    UFunc.UImpl2<Object, Object, Object, Object> dot = (a, b) -> dot(values(a), values(b), threads);
    UFunc.InPlaceImpl3<Object, Object, Object, Object> scaleAdd =
        (y, scale, x) -> {
          double factor = (Double) scale;
          threads.run(
              values(y).length,
              (from, to) ->
                  JavaBLAS.getInstance()
                      .daxpy(to - from, factor, values(x), from, 1, values(y), from, 1));
        };
    return (MutableFiniteCoordinateField<DenseVector<Object>, Object, Object>)
        Proxy.newProxyInstance(
            serial.getClass().getClassLoader(),
            new Class<?>[] {MutableFiniteCoordinateField.class},
            (proxy, method, arguments) ->
                switch (method.getName()) {
                  case "dotVV" -> dot;
                  case "scaleAddVV" -> scaleAdd;
                  default -> method.invoke(serial, arguments);
                });
  }

  /** Breeze's optimisers make their vectors whole, with no offset or stride. */
  static double[] values(Object vector) {
    return (double[]) ((DenseVector<?>) vector).data();
  }

  private static double dot(double[] a, double[] b, RangeSplitter threads) {
    double[] sums = new double[(a.length + SPAN - 1) / SPAN];
    threads.run(
        a.length,
        (from, to) -> {
          // A span belongs to the range in which it starts.
          for (int span = (from + SPAN - 1) / SPAN; span * SPAN < to; span++) {
            int at = span * SPAN;
            sums[span] =
                JavaBLAS.getInstance().ddot(Math.min(SPAN, a.length - at), a, at, 1, b, at, 1);
          }
        });
    return Arrays.stream(sums).reduce(0, Double::sum);
  }
}
