package io.sparknccl.internal.shims;

import org.apache.spark.sql.catalyst.expressions.BoundReference;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.aggregate.Percentile;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.util.collection.OpenHashMap;

/**
 * How this Spark finds a percentile between two values. The two ways differ in rounding, and at
 * infinities.
 */
public final class Interpolation {
  private Interpolation() {}

  /**
   * Whether it adds a part of their difference to the lower one, as Spark 4.3 does, and does not
   * weigh the two.
   */
  public static boolean addsDifference() {
    Percentile median =
        new Percentile(
            new BoundReference(0, DataTypes.DoubleType, false),
            new Literal(0.5, DataTypes.DoubleType));
    OpenHashMap<Object, Object> values = median.createAggregationBuffer();
    for (double value : new double[] {Double.NEGATIVE_INFINITY, 0}) {
      median.update(values, new GenericInternalRow(new Object[] {value}));
    }
    return ((Double) median.eval(values)).isNaN();
  }
}
