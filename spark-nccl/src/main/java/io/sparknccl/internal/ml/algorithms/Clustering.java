package io.sparknccl.internal.ml.algorithms;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** What k-means found. */
public record Clustering(List<double[]> centres, double cost, int iterations)
    implements Trainer.Result {
  /** Adds a point to the centres, in place. */
  Clustering movedBy(double[] shift) {
    centres.forEach(centre -> Arrays.setAll(centre, j -> centre[j] + shift[j]));
    return this;
  }

  static Clustering read(List<double[]> arrays) {
    double[] first = arrays.get(0);
    return new Clustering(arrays.subList(1, arrays.size()), first[0], (int) first[1]);
  }

  @Override
  public List<double[]> arrays() {
    List<double[]> arrays = new ArrayList<>(centres);
    arrays.add(0, new double[] {cost, iterations});
    return arrays;
  }
}
