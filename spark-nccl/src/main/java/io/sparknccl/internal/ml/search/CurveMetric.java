package io.sparknccl.internal.ml.search;

import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.shims.Sorting;
import java.util.Arrays;
import java.util.Set;
import java.util.function.IntToDoubleFunction;
import java.util.function.ToDoubleBiFunction;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/**
 * The exact area under a curve of Spark's BinaryClassificationEvaluator. Each rank takes one range
 * of the scores, so that none holds them all.
 *
 * @param roc whether it is the ROC curve, or else that of precision and recall
 */
public record CurveMetric(boolean roc, Predictor.Output output) implements Metric {
  public static final Set<String> NAMES = Set.of("areaUnderROC", "areaUnderPR");

  /** How many of each rank's scores choose the ranges. */
  private static final int SAMPLES = 64;

  /** Distinct scores in ascending order, and the weights of the rows that have each. */
  @SuppressWarnings("ArrayRecordComponent") // They are never compared.
  private record Tally(double[] scores, double[] positives, double[] negatives) {
    static Tally of(double[] scores, IntToDoubleFunction positive, IntToDoubleFunction negative) {
      int[] order = Sorting.order(scores);
      double[] distinct = new double[order.length];
      double[] positives = new double[order.length];
      double[] negatives = new double[order.length];
      int count = 0;
      for (int row : order) {
        // Adding zero turns -0.0 into 0.0.
        double score = scores[row] + 0.0;
        if (count == 0 || Double.compare(score, distinct[count - 1]) != 0) {
          distinct[count++] = score;
        }
        positives[count - 1] += positive.applyAsDouble(row);
        negatives[count - 1] += negative.applyAsDouble(row);
      }
      // Each array is let go before the next is copied, so the peak is no more than the sort's.
      distinct = Arrays.copyOf(distinct, count);
      positives = Arrays.copyOf(positives, count);
      negatives = Arrays.copyOf(negatives, count);
      return new Tally(distinct, positives, negatives);
    }
  }

  /**
   * A tally with its sums.
   *
   * @param outranking the share of the positives above a negative, on average, with half of a tie
   */
  private record Range(Tally tally, double positives, double negatives, double outranking) {
    static Range of(Tally tally) {
      double positives = Arrays.stream(tally.positives()).sum();
      double negatives = Arrays.stream(tally.negatives()).sum();
      double hits = 0;
      double outranking = 0;
      for (int i = tally.scores().length - 1; positives > 0 && negatives > 0 && i >= 0; i--) {
        double share = tally.positives()[i] / positives;
        hits += share;
        outranking += tally.negatives()[i] / negatives * (hits - share / 2);
      }
      return new Range(tally, positives, negatives, outranking);
    }
  }

  @Override
  public Total measure(Validation rows, double[] scores) {
    Tally own =
        Tally.of(
            scores,
            row -> rows.labels()[row] > 0.5 ? rows.weights()[row] : 0,
            row -> rows.labels()[row] > 0.5 ? 0 : rows.weights()[row]);
    // Several models are measured at once, and then totalled in turn. So a lone rank's work is
    // here.
    Range whole = Range.of(own);
    return comm -> area(comm, comm.size() == 1 ? whole : Range.of(exchange(comm, own)));
  }

  /** Gives rank 0 the lowest range of all ranks' scores, and so on. */
  private static Tally exchange(Communicator comm, Tally own) {
    double[] scores = own.scores();
    double[] samples =
        comm.allGather(
            IntStream.range(0, SAMPLES)
                .mapToDouble(
                    i ->
                        scores.length == 0
                            ? Double.NaN
                            : scores[(int) ((long) i * scores.length / SAMPLES)])
                .toArray());
    double[] sorted =
        Arrays.stream(samples).filter(score -> !Double.isNaN(score)).sorted().toArray();
    long[] sent = new long[comm.size()];
    for (int rank = 0, from = 0; rank < sent.length; rank++) {
      int to = scores.length;
      if (rank + 1 < sent.length && sorted.length > 0) {
        int found =
            Arrays.binarySearch(scores, sorted[(int) ((rank + 1L) * sorted.length / sent.length)]);
        to = found < 0 ? ~found : found;
      }
      sent[rank] = (long) to - from;
      from = to;
    }
    long[] received = new long[sent.length];
    comm.allToAll(comm.wrap(sent), comm.wrap(received));
    UnaryOperator<double[]> swap =
        values -> {
          double[] arrived = new double[Math.toIntExact(Arrays.stream(received).sum())];
          comm.allToAll(comm.wrap(values), sent, comm.wrap(arrived), received);
          return arrived;
        };
    double[] positives = swap.apply(own.positives());
    double[] negatives = swap.apply(own.negatives());
    return Tally.of(swap.apply(scores), i -> positives[i], i -> negatives[i]);
  }

  private double area(Communicator comm, Range own) {
    double[] all =
        comm.allGather(
            new double[] {own.positives(), own.negatives(), own.tally().scores().length});
    ToDoubleBiFunction<Integer, Integer> from =
        (rank, kind) ->
            IntStream.range(rank, comm.size()).mapToDouble(r -> all[3 * r + kind]).sum();
    double positives = from.applyAsDouble(0, 0);
    double negatives = from.applyAsDouble(0, 1);
    if (positives == 0 || (roc && negatives == 0)) {
      return positives == 0 ? 0 : 1;
    }
    double hits = from.applyAsDouble(comm.rank() + 1, 0);
    double misses = from.applyAsDouble(comm.rank() + 1, 1);
    boolean highest = from.applyAsDouble(comm.rank() + 1, 2) == 0;
    // Weights become shares before they are multiplied, since the smallest would lose their digits.
    double area =
        roc
            ? own.negatives()
                / negatives
                * (hits / positives + own.positives() / positives * own.outranking())
            : underPrecision(own.tally(), positives, hits, misses, highest);
    return comm.allReduce(new double[] {area}, ReduceOp.SUM)[0];
  }

  /** Adds trapezoids, from the highest score down. */
  private static double underPrecision(
      Tally own, double positives, double hits, double misses, boolean highest) {
    double area = 0;
    for (int i = own.scores().length - 1; i >= 0; i--, highest = false) {
      double before = precision(hits, misses);
      hits += own.positives()[i];
      misses += own.negatives()[i];
      double after = precision(hits, misses);
      // Spark's curve of precision starts level.
      area += own.positives()[i] / positives * (highest ? after : (before + after) / 2);
    }
    return area;
  }

  private static double precision(double hits, double misses) {
    return hits + misses == 0 ? 1 : hits / (hits + misses);
  }
}
