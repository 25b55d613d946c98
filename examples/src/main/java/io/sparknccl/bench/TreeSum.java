package io.sparknccl.bench;

import org.apache.spark.api.java.JavaRDD;

/** The sum of arrays by treeAggregate, written to be as fast as that allows. */
final class TreeSum {
  private TreeSum() {}

  /** The zero is empty, so that no task is sent a large one. */
  static double[] of(JavaRDD<double[]> arrays, int depth) {
    return arrays.treeAggregate(
        new double[0],
        (sum, next) -> sum.length == 0 ? next.clone() : add(sum, next),
        (sum, next) -> sum.length == 0 ? next : add(sum, next),
        depth);
  }

  static double[] add(double[] sum, double[] next) {
    for (int i = 0; i < next.length; i++) {
      sum[i] += next[i];
    }
    return sum;
  }
}
