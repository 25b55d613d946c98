package io.sparknccl.examples;

import io.sparknccl.spark.SparkCollectives;
import java.util.Arrays;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.SparkSession;

/** Replaces treeAggregate over a double[] accumulator: counts the last digits of squares. */
public final class Histogram {
  private Histogram() {}

  public static void main(String[] arguments) {
    SparkSession spark = SparkSession.builder().appName("Histogram").getOrCreate();
    JavaRDD<Long> numbers = spark.range(1_000_000).javaRDD();
    try (SparkCollectives group = SparkCollectives.builder(spark).build()) {
      // numbers.treeAggregate(new double[10], seqOp, (a, b) -> a + b), with the same seqOp.
      double[] counts = group.aggregate(numbers, 10, (sums, n) -> sums[(int) (n * n % 10)]++);
      System.out.println(Arrays.toString(counts) + " on " + group);
    } finally {
      spark.stop();
    }
  }
}
