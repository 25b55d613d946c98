package io.sparknccl.internal.ml.algorithms;

import io.sparknccl.internal.ml.data.Loss;
import io.sparknccl.internal.ml.data.Samples;
import io.sparknccl.internal.ml.optim.Lockstep;
import io.sparknccl.internal.ml.optim.Progress;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/**
 * Lloyd's algorithm, as MLlib runs it.
 *
 * @param initSteps of k-means||, or 0 to start from random rows
 */
public record KMeansTrainer(int k, int initSteps, long seed, int maxIterations, double tolerance)
    implements Trainer<Clustering> {

  @Override
  public int outputs() {
    return k;
  }

  @Override
  public Clustering read(List<double[]> arrays) {
    return Clustering.read(arrays);
  }

  @Override
  public Optional<Clustering> train(Training training) {
    Samples samples = training.samples();
    double[] origin = Arrays.copyOf(new Moments(training).means(), samples.features());
    training.compute(() -> samples.measureFrom(origin));
    KMeansStart start = new KMeansStart(training, origin, k, seed);
    List<double[]> centres = initSteps == 0 ? start.random(k) : start.parallel(initSteps);
    return training.lead(
        Loss.NEAREST,
        Math.min(k, centres.size()),
        ranks ->
            iterate(
                ranks,
                centres.size() > k ? start.thin() : centres,
                origin,
                training.progress(maxIterations)));
  }

  /**
   * Returns the coefficients whose margins are each centre's squared distance from a row, less the
   * row's from the origin. With the origin among the data, a large offset costs few digits.
   */
  static double[] scores(List<double[]> centres, double[] origin) {
    int count = centres.size();
    double[] scores = new double[(origin.length + 1) * count];
    for (int c = 0; c < count; c++) {
      double[] centre = centres.get(c);
      double constant = 0;
      for (int j = 0; j < origin.length; j++) {
        double offset = centre[j] - origin[j];
        scores[j * count + c] = -2 * offset;
        constant += offset * (offset + 2 * origin[j]);
      }
      scores[origin.length * count + c] = constant;
    }
    return scores;
  }

  private Clustering iterate(
      Lockstep ranks, List<double[]> centres, double[] origin, Progress progress) {
    int count = centres.size();
    double[] sums = new double[(origin.length + 1) * count + 1];
    int iteration = 0;
    for (boolean moving = true; moving && iteration < maxIterations; iteration++) {
      ranks.evaluate(scores(centres, origin), sums);
      progress.accept(sums[sums.length - 1]);
      moving = false;
      for (int c = 0; c < count; c++) {
        double[] centre = centres.get(c);
        double weight = sums[origin.length * count + c];
        double moved = 0;
        // A centre with no rows stays where it is.
        for (int j = 0; weight > 0 && j < origin.length; j++) {
          double next = sums[j * count + c] / weight;
          moved += (next - centre[j]) * (next - centre[j]);
          centre[j] = next;
        }
        moving |= Math.sqrt(moved) > tolerance;
      }
    }
    return new Clustering(centres, sums[sums.length - 1], iteration);
  }
}
