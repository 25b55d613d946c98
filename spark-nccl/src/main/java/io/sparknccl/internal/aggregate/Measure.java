package io.sparknccl.internal.aggregate;

import io.sparknccl.internal.shims.Interpolation;
import io.sparknccl.internal.table.OnError;
import java.io.Serializable;
import java.util.Collections;
import java.util.List;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/**
 * Something that the GPUs compute for each group. Spark makes a query's results from these. An
 * input is a position in {@link GroupBy#input}, and rows where it is null are skipped.
 */
public sealed interface Measure extends Serializable {
  /** In place of an input. */
  int NONE = -1;

  /** The types of its columns in the result. */
  List<DataType> types(StructType source);

  /** Whether those can be null. */
  default boolean isNullable() {
    return false;
  }

  /** Counts values, or rows if it has no input. */
  record Count(int input) implements Measure {
    @Override
    public List<DataType> types(StructType source) {
      return List.of(DataTypes.LongType);
    }
  }

  /** Adds numbers as doubles, and decimals as if their scale were 0. */
  record RealSum(int input) implements Measure {
    @Override
    public List<DataType> types(StructType source) {
      return List.of(DataTypes.DoubleType);
    }
  }

  /** Adds without rounding, to a type of the input's scale. Only the total can overflow. */
  record ExactSum(int input, DataType type, OnError overflow) implements Measure {
    @Override
    public List<DataType> types(StructType source) {
      return List.of(type);
    }

    @Override
    public boolean isNullable() {
      return overflow == OnError.NULL;
    }
  }

  record Extreme(int input, boolean largest) implements Measure {
    @Override
    public List<DataType> types(StructType source) {
      return List.of(source.fields()[input].dataType());
    }

    @Override
    public boolean isNullable() {
      return true;
    }
  }

  /**
   * Of doubles: their number, and the sum of their squared deviations from their mean. With a
   * second input, it takes the rows that have both, and also gives that sum for y and that of the
   * products.
   */
  record Moments(int x, int y) implements Measure {
    @Override
    public List<DataType> types(StructType source) {
      return Collections.nCopies(y == NONE ? 2 : 4, DataTypes.DoubleType);
    }
  }

  /**
   * Of doubles, interpolated between the two nearest. It is undefined for a group without values.
   *
   * @param addsDifference see {@link Interpolation}
   */
  record Percentile(int input, double fraction, boolean addsDifference) implements Measure {
    @Override
    public List<DataType> types(StructType source) {
      return List.of(DataTypes.DoubleType);
    }
  }

  /** A count, a sum or moments of one row for each distinct combination of some inputs. */
  record Distinct(List<Integer> inputs, Measure measure) implements Measure {
    @Override
    public List<DataType> types(StructType source) {
      return measure.types(source);
    }

    @Override
    public boolean isNullable() {
      return measure.isNullable();
    }
  }
}
