package io.sparknccl.internal.ml.algorithms;

import dev.ludovic.netlib.blas.JavaBLAS;
import io.sparknccl.internal.ml.data.Loss;
import io.sparknccl.internal.ml.optim.Lockstep;
import io.sparknccl.internal.rendezvous.Daemons;
import io.sparknccl.internal.rendezvous.Messages;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.UnaryOperator;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.Vectors;

/**
 * Principal components, and the share of the variance that each explains. Ranks add up the
 * covariance, and rank 0 solves it. For wide data the covariance is never formed: each of its
 * products with a vector is a pass over the rows, which keeps that work on the GPUs, and sparse
 * rows sparse.
 */
public record PcaTrainer(int features, int k) implements Trainer<Eigenpairs> {
  /** Up to here a whole decomposition takes no time worth saving. */
  private static final int NARROW = 128;

  private static final int WIDE = 1024;

  private static final double TOLERANCE = 1e-12;

  @Override
  public int outputs() {
    return byPasses() ? 1 : features + 1;
  }

  @Override
  public PcaTrainer forRows(long rows) {
    if (rows < 2) {
      throw new IllegalArgumentException("Cannot compute the covariance of one row.");
    }
    return this;
  }

  @Override
  public String describe(int count) {
    return Messages.count(k, "component")
        + " of "
        + Messages.count(count, "feature")
        + (count > WIDE && !byPasses()
            ? " (for k above a quarter of them, the whole covariance counts as the model)"
            : "");
  }

  @Override
  public long heapBytes(int count, boolean leads) {
    long vectors = !leads ? 0 : byPasses() ? Lanczos.basis(k) + 4L * k + 10 : 10L * count;
    return Moments.heapBytes(count) + 8L * (count + 1) * (outputs() + vectors);
  }

  @Override
  public long resultBytes(int count) {
    return 8L * (count + 1) * k;
  }

  @Override
  public Eigenpairs read(List<double[]> arrays) {
    return Eigenpairs.read(arrays);
  }

  @Override
  public Optional<Eigenpairs> train(Training training) {
    Moments moments = new Moments(training);
    moments.removeOffsets(training);
    double[] deviations = moments.populationDeviations();
    double total = Arrays.stream(deviations).map(d -> d * d).sum() * moments.weight();
    if (total == 0) {
      return training.onRankZero(this::axes);
    }
    double[] centre = moments.centre();
    if (byPasses()) {
      return training.lead(
          Loss.SQUARED,
          1,
          ranks -> solve(training, v -> multiply(ranks, v, centre, deviations, total)));
    }
    double[] gram = training.gram(centre);
    return training.alone(check -> solve(gram, total, check));
  }

  private boolean byLanczos() {
    return features > NARROW && 2L * Lanczos.basis(k) <= features;
  }

  private boolean byPasses() {
    return features > WIDE && byLanczos();
  }

  private Eigenpairs solve(double[] gram, double total, Runnable check) {
    // The label's row and column go.
    for (int i = 0; i < features * features; i++) {
      gram[i] = gram[i + i / features] / total;
    }
    UnaryOperator<double[]> multiply =
        v -> {
          check.run();
          double[] product = new double[features];
          JavaBLAS.getInstance()
              .dgemv("T", features, features, 1, gram, features, v, 1, 0, product, 1);
          return product;
        };
    Optional<Eigenpairs> quick =
        byLanczos() ? new Lanczos(features, TOLERANCE, multiply).largest(k) : Optional.empty();
    return quick.orElseGet(() -> decompose(gram, check));
  }

  /** With no matrix to fall back on, it settles for fewer digits. */
  private Eigenpairs solve(Training training, UnaryOperator<double[]> multiply) {
    for (double tolerance : new double[] {TOLERANCE, 1e-7, 1e-4}) {
      Optional<Eigenpairs> found = new Lanczos(features, tolerance, multiply).largest(k);
      if (found.isPresent()) {
        if (tolerance > TOLERANCE) {
          training.warn(
              "some variances are too close to tell apart, so a component may mix directions whose variances differ by about "
                  + "%.0e of their size.".formatted(100 * tolerance));
        }
        return found.get();
      }
    }
    throw new ArithmeticException(
        "Cannot find the components: many variances lie too close together. Use another k.");
  }

  private Eigenpairs decompose(double[] gram, Runnable check) {
    CompletableFuture<Eigenpairs> solving =
        CompletableFuture.supplyAsync(
            () -> Eigenpairs.ofMatrix(gram, features, k),
            work -> Daemons.start("spark-nccl-lapack", work));
    while (solving.copy().completeOnTimeout(null, 20, TimeUnit.MILLISECONDS).join() == null) {
      check.run();
    }
    return solving.join();
  }

  /** The gradient of the squared margins of centred rows. Constant features take no part. */
  private double[] multiply(
      Lockstep ranks, double[] v, double[] centre, double[] deviations, double total) {
    double[] line = new double[features + 1];
    for (int j = 0; j < features; j++) {
      line[j] = deviations[j] == 0 ? 0 : v[j];
      line[features] -= line[j] * centre[j];
    }
    double[] sums = new double[features + 2];
    ranks.evaluate(line, sums);
    return IntStream.range(0, features)
        .mapToDouble(j -> deviations[j] == 0 ? 0 : (sums[j] - centre[j] * sums[features]) / total)
        .toArray();
  }

  /** MLlib's result for rows that are all the same. */
  private Eigenpairs axes() {
    return new Eigenpairs(
        DoubleStream.generate(() -> Double.NaN).limit(k).toArray(),
        IntStream.range(0, k)
            .mapToObj(j -> Vectors.sparse(features, new int[] {j}, new double[] {1}).toArray())
            .toList());
  }
}
