package io.sparknccl.bench;

import static java.util.Objects.requireNonNull;

import java.io.PrintWriter;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Times several ways to compute one result, in turns, and checks every result. */
public final class Benchmark<T> {
  /** The times of one candidate, in milliseconds. */
  public record Times(String name, double first, double median, double least, double most) {
    public static Times of(String name, double first, double[] runs) {
      double[] sorted = Arrays.stream(runs).sorted().toArray();
      int last = sorted.length - 1;
      double median = (sorted[last / 2] + sorted[sorted.length / 2]) / 2;
      return new Times(name, first, median, sorted[0], sorted[last]);
    }
  }

  private final Map<String, Supplier<T>> candidates = new LinkedHashMap<>();
  private final Predicate<T> isRight;

  Benchmark(Predicate<T> isRight) {
    this.isRight = isRight;
  }

  Benchmark<T> add(String name, Supplier<T> candidate) {
    candidates.put(name, candidate);
    return this;
  }

  /** Warms each up for that long, at least once, and then times them in turns. */
  List<Times> run(double warmUpSeconds, int runs) {
    if (runs < 1) {
      throw new IllegalArgumentException("Invalid count of " + runs + " runs: the least is 1.");
    }
    List<String> names = List.copyOf(candidates.keySet());
    double[] first = new double[names.size()];
    for (int i = 0; i < first.length; i++) {
      first[i] = time(names.get(i));
      for (double spent = 0; spent < warmUpSeconds * 1e3; ) {
        spent += time(names.get(i));
      }
    }
    double[][] timed = new double[first.length][runs];
    for (int run = 0; run < runs; run++) {
      for (int i = 0; i < first.length; i++) {
        timed[i][run] = time(names.get(i));
      }
    }
    return IntStream.range(0, first.length)
        .mapToObj(i -> Times.of(names.get(i), first[i], timed[i]))
        .toList();
  }

  private double time(String name) {
    long start = System.nanoTime();
    T result = requireNonNull(candidates.get(name)).get();
    double millis = (System.nanoTime() - start) / 1e6;
    if (!isRight.test(result)) {
      throw new IllegalStateException(name + " gave a wrong result.");
    }
    return millis;
  }

  /** Prints the times, with each median as a multiple of the first candidate's. */
  static void print(List<Times> times, PrintWriter out) {
    out.printf("%-46s %9s %9s %9s %9s %7s%n", "ms", "first", "median", "least", "most", "ratio");
    for (Times t : times) {
      out.printf(
          Locale.ROOT,
          "%-46s %9.1f %9.1f %9.1f %9.1f %7.2f%n",
          t.name(),
          t.first(),
          t.median(),
          t.least(),
          t.most(),
          t.median() / times.get(0).median());
    }
  }
}
