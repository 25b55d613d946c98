package io.sparknccl.internal.ml.algorithms;

import dev.ludovic.netlib.lapack.LAPACK;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.netlib.util.intW;

/**
 * The largest eigenvalues of a matrix that has no negative ones, from the largest down, and their
 * vectors.
 */
@SuppressWarnings("ArrayRecordComponent") // They are never compared.
public record Eigenpairs(double[] values, List<double[]> vectors) implements Trainer.Result {
  /**
   * Solves as MLlib does, which gives the vectors its signs. It overwrites the matrix, and cannot
   * be stopped.
   */
  static Eigenpairs ofMatrix(double[] matrix, int size, int count) {
    double[] values = new double[size];
    double[] left = new double[size * size];
    double[] work = new double[Math.toIntExact(7L * size * size + 4L * size)];
    intW info = new intW(0);
    LAPACK
        .getInstance()
        .dgesdd(
            "A",
            size,
            size,
            matrix,
            size,
            values,
            left,
            size,
            new double[size * size],
            size,
            work,
            work.length,
            new int[8 * size],
            info);
    if (info.val != 0) {
      throw new ArithmeticException(
          "Cannot find the components: LAPACK's dgesdd gave " + info.val + ".");
    }
    return new Eigenpairs(
        Arrays.copyOf(values, count),
        IntStream.range(0, count)
            .mapToObj(i -> Arrays.copyOfRange(left, i * size, (i + 1) * size))
            .toList());
  }

  static Eigenpairs read(List<double[]> arrays) {
    return new Eigenpairs(arrays.get(0), arrays.subList(1, arrays.size()));
  }

  @Override
  public List<double[]> arrays() {
    return Stream.concat(Stream.of(values), vectors.stream()).toList();
  }
}
