package io.sparknccl.internal.ml.algorithms;

import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.ml.data.Centres;
import io.sparknccl.internal.ml.data.Samples;
import io.sparknccl.internal.rendezvous.CallLog;
import java.nio.DoubleBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Set;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/**
 * Chooses the first centres. A row's chance comes from the seed and its id, so the choice does not
 * depend on the number of ranks or on which rank has the row. Every rank makes the same calls, and
 * gets the same centres.
 */
final class KMeansStart {

  private static final int MOST_DRAWS = 10;

  private final Training training;
  private final Samples samples;
  private final Communicator comm;
  private final double[] origin;
  private final int k;
  private final long seed;
  private final List<double[]> candidates = new ArrayList<>();
  private final Set<DoubleBuffer> seen = new HashSet<>();

  KMeansStart(Training training, double[] origin, int k, long seed) {
    this.training = training;
    this.samples = training.samples();
    this.comm = training.comm();
    this.origin = origin;
    this.k = k;
    this.seed = seed;
  }

  /** Draws that many different rows, or fewer if it keeps meeting the same ones. */
  List<double[]> random(int count) {
    // The steps of k-means|| have the positive numbers.
    for (int draw = 0; draw > -MOST_DRAWS && candidates.size() < count; draw--) {
      draw(count - candidates.size(), draw);
    }
    return candidates;
  }

  private void draw(int count, int draw) {
    PriorityQueue<Double> least = new PriorityQueue<>(Comparator.reverseOrder());
    double bar = Double.POSITIVE_INFINITY;
    for (int row = 0; row < samples.rows(); row++) {
      double ticket = ticket(row, draw);
      if (ticket < bar) {
        least.add(ticket);
        if (least.size() > count) {
          bar = least.remove();
        }
      }
    }
    double[] own = new double[count];
    Arrays.setAll(own, i -> least.isEmpty() ? 1 : least.remove());
    double[] all = comm.allGather(own);
    Arrays.sort(all);
    share(row -> ticket(row, draw) <= all[count - 1]);
  }

  /**
   * Returns the centres of k-means||: each step draws about 2 k rows, the distant ones first. An
   * outlier can take a whole step for itself, so steps go on while there are too few.
   */
  List<double[]> parallel(int steps) {
    int rows = samples.rows();
    int[] owners = new int[rows];
    double[] costs = new double[rows];
    Arrays.fill(costs, Double.POSITIVE_INFINITY);
    random(1);
    assign(0, owners, costs);
    for (int step = 1; step <= steps || candidates.size() < k; step++) {
      double[] total = new double[1];
      for (int row = 0; row < rows; row++) {
        total[0] += samples.weight(row) * costs[row];
      }
      double sum = comm.allReduce(total, ReduceOp.SUM)[0];
      if (sum == 0 || !Double.isFinite(sum)) {
        break;
      }
      int draw = step;
      int known = candidates.size();
      share(row -> ticket(row, draw) < 2.0 * k * (samples.weight(row) * costs[row] / sum));
      assign(known, owners, costs);
    }
    if (candidates.size() <= k) {
      return candidates;
    }
    double[] candidateWeights = new double[candidates.size()];
    for (int row = 0; row < rows; row++) {
      candidateWeights[owners[row]] += samples.weight(row);
    }
    comm.allReduce(candidateWeights, ReduceOp.SUM);
    return new CandidateClustering(training.rank(), candidates, candidateWeights, seed).run(k);
  }

  /**
   * Moves each row to its nearest candidate, looking at those from {@code from} on, k at a time.
   */
  private void assign(int from, int[] owners, double[] costs) {
    int[] nearest = new int[owners.length];
    double[] distances = new double[owners.length];
    for (int first = from; first < candidates.size(); first += k) {
      List<double[]> batch = candidates.subList(first, Math.min(first + k, candidates.size()));
      training.compute(
          () ->
              samples.nearest(
                  batch.size(), Centres.coefficients(batch, origin), nearest, distances));
      for (int row = 0; row < owners.length; row++) {
        if (distances[row] < costs[row]) {
          costs[row] = distances[row];
          owners[row] = first + nearest[row];
        }
      }
    }
  }

  /** Adds all ranks' chosen rows to the candidates, in the order of their ids. */
  private void share(IntPredicate chosen) {
    int[] own = IntStream.range(0, samples.rows()).filter(chosen).toArray();
    long[] counts = comm.allGather(new long[] {own.length});
    long[] ids = new long[Math.toIntExact(Arrays.stream(counts).sum())];
    comm.allGather(
        comm.wrap(Arrays.stream(own).mapToLong(samples::id).toArray()), comm.wrap(ids), counts);
    List<double[]> rows = new ArrayList<>();
    for (int rank = 0; rank < counts.length; rank++) {
      // In batches, so that the staging memory stays that of k centres.
      for (long done = 0; done < counts[rank]; done += k) {
        int count = (int) Math.min(k, counts[rank] - done);
        double[] batch = new double[count * origin.length];
        for (int i = 0; rank == comm.rank() && i < count; i++) {
          System.arraycopy(
              samples.row(own[(int) done + i]), 0, batch, i * origin.length, origin.length);
        }
        comm.broadcast(comm.wrap(batch), rank);
        for (int i = 0; i < count; i++) {
          rows.add(Arrays.copyOfRange(batch, i * origin.length, (i + 1) * origin.length));
        }
      }
    }
    IntStream.range(0, ids.length)
        .boxed()
        .sorted(Comparator.comparingLong(i -> ids[i]))
        .map(rows::get)
        .filter(row -> seen.add(DoubleBuffer.wrap(row)))
        .forEachOrdered(candidates::add);
  }

  /** A number from 0 up to 1. */
  private double ticket(int row, int draw) {
    return (CallLog.mix(CallLog.mix(CallLog.mix(0, seed), draw), samples.id(row)) >>> 11) * 0x1p-53;
  }
}
