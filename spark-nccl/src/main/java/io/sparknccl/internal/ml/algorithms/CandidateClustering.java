package io.sparknccl.internal.ml.algorithms;

import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.comm.RangeSplitter;
import io.sparknccl.internal.stage.executor.RankInput;
import io.sparknccl.internal.table.BusyRanks;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;

/**
 * Reduces the weighted candidates of k-means|| to k centres, by k-means++ and Lloyd's algorithm.
 * All ranks hold the candidates and make the same draws, and they share the search for the nearest
 * centres.
 */
final class CandidateClustering {
  private static final int ITERATIONS = 30;

  /** How many differences take about as long as a collective, or as a look at the other ranks. */
  private static final long WORTH_SHARING = 1 << 22;

  private final RankInput rank;
  private final BusyRanks busy;
  private final List<double[]> points;
  private final double[] weights;
  private final Random random;

  CandidateClustering(RankInput rank, List<double[]> points, double[] weights, long seed) {
    this.rank = rank;
    this.busy = rank.busy();
    this.points = points;
    this.weights = weights;
    this.random = new Random(Long.hashCode(seed));
  }

  /** Every rank calls it, and gets the same centres. */
  List<double[]> run(int k) {
    List<double[]> centres = seed(k);
    int[] previous = {};
    try (RangeSplitter splitter = new RangeSplitter(rank.threads())) {
      for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        int[] owners = assign(centres, splitter);
        move(centres, owners);
        if (Arrays.equals(owners, previous)) {
          break;
        }
        previous = owners;
      }
    }
    busy.finish();
    return centres;
  }

  private List<double[]> seed(int k) {
    List<double[]> centres = new ArrayList<>();
    double[] costs = new double[points.size()];
    double[] chances = weights.clone();
    Arrays.fill(costs, Double.POSITIVE_INFINITY);
    while (centres.size() < k) {
      busy.stillWorking();
      double[] centre = points.get(draw(chances)).clone();
      centres.add(centre);
      for (int i = 0; i < costs.length; i++) {
        costs[i] = Math.min(costs[i], distance(points.get(i), centre, costs[i]));
        chances[i] = weights[i] * costs[i];
      }
    }
    return centres;
  }

  private int draw(double[] chances) {
    double target = random.nextDouble() * Arrays.stream(chances).reduce(0, Double::sum);
    int at = 0;
    for (double sum = chances[0]; sum < target && at + 1 < chances.length; ) {
      sum += chances[++at];
    }
    return at;
  }

  private int[] assign(List<double[]> centres, RangeSplitter splitter) {
    Communicator comm = rank.communicator();
    int[] owners = new int[points.size()];
    long each = (long) centres.size() * points.get(0).length;
    if (each * owners.length < WORTH_SHARING) {
      Arrays.setAll(owners, i -> nearest(points.get(i), centres));
      return owners;
    }
    int end = (int) ((long) owners.length * (comm.rank() + 1) / comm.size());
    int step = (int) Math.min(owners.length, rank.threads() * (WORTH_SHARING / each + 1));
    for (int at = (int) ((long) owners.length * comm.rank() / comm.size()); at < end; at += step) {
      busy.stillWorking();
      int first = at;
      splitter.run(
          Math.min(step, end - first),
          rank.threads(),
          (thread, from, to) -> {
            for (int i = first + from; i < first + to; i++) {
              owners[i] = nearest(points.get(i), centres);
            }
          });
    }
    busy.finish();
    return comm.allReduce(owners, ReduceOp.SUM);
  }

  /** Keeps a running mean, which a far offset does not round away. */
  private void move(List<double[]> centres, int[] owners) {
    double[] totals = new double[centres.size()];
    for (int i = 0; i < owners.length; i++) {
      double[] centre = centres.get(owners[i]);
      double[] point = points.get(i);
      boolean first = totals[owners[i]] == 0;
      totals[owners[i]] += weights[i];
      double share = weights[i] / totals[owners[i]];
      Arrays.setAll(centre, j -> first ? point[j] : centre[j] + share * (point[j] - centre[j]));
    }
    for (int c = 0; c < totals.length; c++) {
      if (totals[c] == 0) {
        centres.set(c, points.get(random.nextInt(points.size())).clone());
      }
    }
  }

  private static int nearest(double[] point, List<double[]> centres) {
    int best = 0;
    double least = Double.POSITIVE_INFINITY;
    for (int c = 0; c < centres.size(); c++) {
      double distance = distance(point, centres.get(c), least);
      if (distance < least) {
        least = distance;
        best = c;
      }
    }
    return best;
  }

  /** Returns the squared distance, or any part of it that passes the bound. */
  private static double distance(double[] a, double[] b, double bound) {
    double sum = 0;
    for (int from = 0; from < a.length && sum <= bound; from += 16) {
      for (int j = from, to = Math.min(from + 16, a.length); j < to; j++) {
        sum += (a[j] - b[j]) * (a[j] - b[j]);
      }
    }
    return sum;
  }
}
