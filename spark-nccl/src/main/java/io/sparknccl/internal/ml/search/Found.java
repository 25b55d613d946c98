package io.sparknccl.internal.ml.search;

import io.sparknccl.internal.ml.algorithms.Trainer;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * What a {@link Search} found.
 *
 * @param metrics for each fold that was held out, each setting's. There are none if each fold needs
 *     an upload of its own
 */
public record Found(List<double[]> metrics, List<Found.Kept> models) implements Trainer.Result {
  /**
   * A model that goes to the driver.
   *
   * @param fold that it was trained without, or {@link Folds#NONE}
   * @param classes for which its trainer was planned
   */
  public record Kept(int fold, int setting, int classes, List<double[]> arrays) {}

  /** Returns the mean of each setting's metrics. */
  public static double[] means(List<double[]> metrics) {
    return IntStream.range(0, metrics.get(0).length)
        .mapToDouble(
            setting ->
                metrics.stream().mapToDouble(fold -> fold[setting]).reduce(0, Double::sum)
                    / metrics.size())
        .toArray();
  }

  /** Returns the first setting of those with the best mean. NaN is the worst. */
  public static int best(List<double[]> metrics, boolean largerIsBetter) {
    double[] means = means(metrics);
    int best = 0;
    for (int i = 1; i < means.length; i++) {
      if ((largerIsBetter ? means[i] > means[best] : means[i] < means[best])
          || (Double.isNaN(means[best]) && !Double.isNaN(means[i]))) {
        best = i;
      }
    }
    return best;
  }

  static Found read(List<double[]> arrays) {
    int at = 1 + (int) arrays.get(0)[0];
    List<double[]> metrics = arrays.subList(1, at);
    List<Kept> models = new ArrayList<>();
    while (at < arrays.size()) {
      double[] header = arrays.get(at++);
      models.add(
          new Kept(
              (int) header[0],
              (int) header[1],
              (int) header[2],
              arrays.subList(at, at + (int) header[3])));
      at += (int) header[3];
    }
    return new Found(metrics, models);
  }

  @Override
  public List<double[]> arrays() {
    List<double[]> all = new ArrayList<>(List.of(new double[] {metrics.size()}));
    all.addAll(metrics);
    for (Kept model : models) {
      all.add(new double[] {model.fold(), model.setting(), model.classes(), model.arrays().size()});
      all.addAll(model.arrays());
    }
    return all;
  }
}
