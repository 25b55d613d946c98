package io.sparknccl.internal.table;

import ai.rapids.cudf.ColumnVector;
import io.sparknccl.internal.rows.SourceDeclined;
import java.math.BigInteger;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.spark.sql.types.DecimalType;

/** Runs one arithmetic operation on columns, with Spark's overflows, nulls and rounding. */
final class Computation {
  private static final KernelFile KERNELS = new KernelFile(Computation.class, "arithmetic.cu");

  private Computation() {}

  /**
   * Returns a column that lasts as long as the closer, or declines the source.
   *
   * @param left a value for each row, or one for all of them, as is {@code right}
   * @param evaluate is asked for the guard only if some row fails without it
   */
  @SuppressWarnings("EnumOrdinal") // The kernel has the same list.
  static ColumnVector run(
      DeviceExpression.Compute compute,
      ColumnVector left,
      ColumnVector right,
      int rows,
      Function<DeviceExpression, ColumnVector> evaluate,
      Closer closer) {
    Object[] operands = {
      rows,
      compute.operation().ordinal(),
      left,
      left.getRowCount() == rows,
      right,
      right.getRowCount() == rows,
      powersOfTen(compute, -left.getType().getScale(), -right.getType().getScale())
    };
    NumberColumn result = new NumberColumn(compute.type(), rows, compute.onError(), closer);
    return result
        .write(KERNELS, "compute", operands, KernelFile.NO_COLUMN)
        .or(
            () ->
                Optional.ofNullable(compute.guard())
                    .flatMap(
                        guard -> result.write(KERNELS, "compute", operands, evaluate.apply(guard))))
        .orElseThrow(() -> declined(compute));
  }

  /** Returns the factor of each operand, and the divisor of the result. */
  private static Object[] powersOfTen(DeviceExpression.Compute compute, int left, int right) {
    int result = compute.type() instanceof DecimalType decimal ? decimal.scale() : 0;
    int common = Math.max(left, right);
    IntStream digits =
        switch (compute.operation()) {
          case MULTIPLY -> IntStream.of(0, 0, left + right - result);
          case DIVIDE -> IntStream.of(result + right - left, left - right - result, 0);
          case CAST -> IntStream.of(result - left, 0, left - result);
          default -> IntStream.of(common - left, common - right, common - result);
        };
    return digits
        .mapToObj(
            count -> {
              if (count > DecimalType.MAX_PRECISION()) {
                throw declined(compute);
              }
              return BigInteger.TEN.pow(Math.max(0, count));
            })
        .toArray();
  }

  private static SourceDeclined declined(DeviceExpression.Compute compute) {
    return new SourceDeclined(
        "for some row, " + compute.text() + " is an error or needs more digits than the GPU keeps");
  }
}
