package io.sparknccl.internal.ml.algorithms;

import dev.ludovic.netlib.arpack.ARPACK;
import dev.ludovic.netlib.blas.JavaBLAS;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.netlib.util.doubleW;
import org.netlib.util.intW;

/**
 * Finds a few of the largest eigenvalues of a matrix from its products alone, with ARPACK. The
 * matrix has no negative ones, and their sum is 1.
 */
final class Lanczos {
  /**
   * Of the largest eigenvalue that is sought. It is added to all, since ARPACK's tolerance is
   * relative and some may be 0.
   */
  private static final double SHIFT = 1e-3;

  /** One run is trusted with eigenvalues down to this part of its largest. */
  private static final double RANGE = 1e-3;

  /** Eigenvalues below this are rounding. */
  private static final double FLOOR = 1e-22;

  private static final int MOST_RESTARTS = 150;

  private final int size;
  private final double tolerance;
  private final UnaryOperator<double[]> multiply;
  private final Random random = new Random(0);

  private record Pair(double value, Vector vector) {}

  /**
   * @param multiply returns a new array
   */
  Lanczos(int size, double tolerance, UnaryOperator<double[]> multiply) {
    this.tolerance = tolerance;
    this.size = size;
    this.multiply = multiply;
  }

  /** How many vectors it works with, which must be fewer than the size. */
  static int basis(int count) {
    return 2 * count + 40;
  }

  /**
   * Returns nothing if eigenvalues lie too close together for the tolerance. Each vector's element
   * of the greatest magnitude is positive.
   */
  Optional<Eigenpairs> largest(int count) {
    List<Pair> found = new ArrayList<>();
    // One run can miss the copies of an eigenvalue that repeats, as those of one-hot features do.
    // So the last must find nothing larger than what is known.
    while (found.size() < count || count > 1) {
      List<Pair> more = run(Math.max(1, count - found.size()), found);
      if (more.isEmpty()) {
        return Optional.empty();
      }
      double top = more.stream().mapToDouble(Pair::value).max().orElseThrow();
      if (found.size() == count) {
        if (top <= found.get(count - 1).value() * (1 + 100 * tolerance) + FLOOR) {
          break;
        }
        found.remove(count - 1);
      }
      more.stream().filter(pair -> top < FLOOR || pair.value() >= RANGE * top).forEach(found::add);
      found.sort(Comparator.comparingDouble(pair -> -pair.value()));
    }
    return Optional.of(
        new Eigenpairs(
            found.stream().mapToDouble(Pair::value).toArray(),
            found.stream().map(pair -> signed(pair.vector().toArray())).toList()));
  }

  /** Returns about the largest eigenvalue beside some known ones. */
  private double estimate(List<Pair> known) {
    double[] x = without(known, random.doubles(size, -1, 1).toArray());
    double length = Vectors.norm(Vectors.dense(x), 2);
    for (int step = 0; step < 2 && length > 0; step++) {
      JavaBLAS.getInstance().dscal(size, 1 / length, x, 1);
      x = without(known, multiply.apply(x));
      length = Vectors.norm(Vectors.dense(x), 2);
    }
    return length;
  }

  /**
   * Searches the directions that are orthogonal to some known ones. It returns nothing if it does
   * not converge.
   */
  private List<Pair> run(int count, List<Pair> known) {
    double unit = Math.max(FLOOR, estimate(known));
    int basis = basis(count);
    double[] residual = without(known, random.doubles(size, -1, 1).toArray());
    double[] vectors = new double[Math.multiplyExact(size, basis)];
    double[] work = new double[3 * size];
    double[] small = new double[basis * (basis + 8)];
    int[] options = {1, 0, MOST_RESTARTS, 1, 0, 0, 1, 0, 0, 0, 0};
    int[] places = new int[11];
    intW request = new intW(0);
    // 1 says that the residual has the starting vector.
    intW info = new intW(1);
    double[] values = new double[count];
    double[] found = new double[size * count];
    // ARPACK keeps its state in static variables.
    synchronized (Lanczos.class) {
      while (true) {
        ARPACK
            .getInstance()
            .dsaupd(
                request,
                "I",
                size,
                "LA",
                count,
                new doubleW(tolerance),
                residual,
                basis,
                vectors,
                size,
                options,
                places,
                work,
                small,
                small.length,
                info);
        if (Math.abs(request.val) != 1) {
          break;
        }
        double[] x = without(known, Arrays.copyOfRange(work, places[0] - 1, places[0] - 1 + size));
        double[] y = without(known, multiply.apply(x));
        JavaBLAS.getInstance().dscal(size, 1 / unit, y, 1);
        JavaBLAS.getInstance().daxpy(size, SHIFT, x, 1, y, 1);
        System.arraycopy(y, 0, work, places[1] - 1, size);
      }
      if (info.val > 0) {
        return List.of();
      }
      check(info);
      ARPACK
          .getInstance()
          .dseupd(
              true,
              "A",
              new boolean[basis],
              values,
              found,
              size,
              0,
              "I",
              size,
              "LA",
              new intW(count),
              tolerance,
              residual,
              basis,
              vectors,
              size,
              options,
              places,
              work,
              small,
              small.length,
              info);
      check(info);
    }
    return IntStream.range(0, count)
        .mapToObj(
            i ->
                new Pair(
                    Math.max(0, values[i] - SHIFT) * unit,
                    Vectors.dense(Arrays.copyOfRange(found, i * size, (i + 1) * size))))
        .toList();
  }

  private double[] without(List<Pair> known, double[] x) {
    JavaBLAS blas = JavaBLAS.getInstance();
    known.stream()
        .map(pair -> pair.vector().toArray())
        .forEach(v -> blas.daxpy(size, -blas.ddot(size, v, 1, x, 1), v, 1, x, 1));
    return x;
  }

  private static double[] signed(double[] vector) {
    DoubleSummaryStatistics range = Arrays.stream(vector).summaryStatistics();
    return range.getMax() >= -range.getMin()
        ? vector
        : Arrays.stream(vector).map(x -> -x).toArray();
  }

  private static void check(intW info) {
    if (info.val != 0) {
      throw new ArithmeticException("Cannot find the components: ARPACK gave " + info.val + ".");
    }
  }
}
