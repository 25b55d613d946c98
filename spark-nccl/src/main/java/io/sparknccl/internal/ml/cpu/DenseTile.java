package io.sparknccl.internal.ml.cpu;

import dev.ludovic.netlib.blas.BLAS;
import dev.ludovic.netlib.blas.JavaBLAS;
import io.sparknccl.internal.ml.data.DenseBlock;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.commons.lang3.ArrayUtils;

/** Dense rows, which are copied together so that Spark's BLAS can take them. */
final class DenseTile extends Tile {
  private final DenseBlock block;
  private final int from;
  private double[] shift = {};
  private int[] moved = {};
  private double[] factors = {};

  private DenseTile(DenseBlock block, int from, int firstRow, int rows) {
    super(block.features(), firstRow, rows);
    this.block = block;
    this.from = from;
  }

  static List<DenseTile> cut(DenseBlock block, int firstRow, int outputs) {
    // BLAS repacks the coefficients for each tile, which many outputs make costly.
    int values = outputs < 16 ? VALUES : 4 * VALUES;
    int step = Math.max(1, Math.min(mostRows(outputs), values / Math.max(1, block.features())));
    List<DenseTile> tiles = new ArrayList<>();
    for (int from = 0; from < block.rows(); from += step) {
      tiles.add(new DenseTile(block, from, firstRow + from, Math.min(step, block.rows() - from)));
    }
    return tiles;
  }

  // To BLAS, which stores by columns, each of these matrices is its own transpose.
  @Override
  void multiply(int outputs, double[] coefficients, double[] margins, Workspace scratch) {
    double[] x = load(scratch);
    if (outputs == 1) {
      JavaBLAS.getInstance()
          .dgemv("T", features, rows, 1, x, features, coefficients, 1, 1, margins, 1);
    } else {
      BLAS.getInstance()
          .dgemm(
              "N",
              "N",
              outputs,
              rows,
              features,
              1,
              coefficients,
              outputs,
              x,
              features,
              1,
              margins,
              outputs);
    }
  }

  @Override
  void addGradient(int outputs, double[] multipliers, double[] sums, Workspace scratch) {
    double[] x = scratch.rows(rows * features);
    if (outputs == 1) {
      JavaBLAS.getInstance().dgemv("N", features, rows, 1, x, features, multipliers, 1, 1, sums, 1);
    } else {
      BLAS.getInstance()
          .dgemm(
              "N",
              "T",
              outputs,
              features,
              rows,
              1,
              multipliers,
              outputs,
              x,
              features,
              1,
              sums,
              outputs);
    }
  }

  @Override
  void addRow(
      int index, double multiplier, int outputs, int output, double[] sums, Workspace scratch) {
    double[] x = scratch.rows(rows * features);
    JavaBLAS.getInstance()
        .daxpy(features, multiplier, x, index * features, 1, sums, output, outputs);
  }

  @Override
  void addMoments(double[] centre, double[] weights, double[] sums, Workspace scratch) {
    double[] x = load(scratch);
    int width = features + 1;
    for (int row = 0; row < rows; row++) {
      double weight = weights[firstRow + row];
      for (int j = 0; j < features; j++) {
        double offset = x[row * features + j] - centre[j];
        sums[2 * width + j] += weight * offset;
        sums[3 * width + j] += weight * offset * offset;
      }
    }
  }

  /** Adds these rows' part of {@link Samples#gram}. */
  void addGram(
      double[] centre, double[] labels, double[] weights, double[] sums, Workspace scratch) {
    double[] x = load(scratch);
    int width = features + 1;
    double[] z = scratch.margins(rows * width);
    for (int row = 0; row < rows; row++) {
      double root = Math.sqrt(weights[firstRow + row]);
      for (int j = 0; j < features; j++) {
        z[row * width + j] = root * (x[row * features + j] - centre[j]);
      }
      z[row * width + features] = root * (labels[firstRow + row] - centre[features]);
    }
    // Without a native library, dgemm is tuned and dsyrk is not.
    BLAS.getInstance().dgemm("N", "T", width, width, rows, 1, z, width, z, width, 1, sums, width);
  }

  @Override
  void measure(double[] origin, double originNorm, double[] distances, Workspace scratch) {
    double[] x = load(scratch);
    for (int row = 0; row < rows; row++) {
      double sum = 0;
      for (int j = 0; j < features; j++) {
        double offset = x[row * features + j] - origin[j];
        sum += offset * offset;
      }
      distances[firstRow + row] = sum;
    }
  }

  @Override
  double[] row(int index) {
    double[] values = new double[features];
    copy(index, 1, values);
    return values;
  }

  @Override
  int stored(int index) {
    return features;
  }

  /** The block may be Spark's own, so each copy of the rows is changed instead. */
  @Override
  void subtract(double[] point, int[] nonzero) {
    double[] before = shift;
    shift =
        before.length == 0
            ? point
            : IntStream.range(0, features).mapToDouble(j -> before[j] + point[j]).toArray();
    moved = ArrayUtils.addAll(moved, nonzero);
  }

  @Override
  boolean normalize(Workspace scratch) {
    double[] x = load(scratch);
    factors =
        IntStream.range(0, rows)
            .mapToDouble(
                row ->
                    1
                        / Math.sqrt(
                            JavaBLAS.getInstance()
                                .ddot(features, x, row * features, 1, x, row * features, 1)))
            .toArray();
    return Arrays.stream(factors).allMatch(Tile::isUsable);
  }

  private double[] load(Workspace scratch) {
    double[] x = scratch.rows(rows * features);
    copy(0, rows, x);
    return x;
  }

  private void copy(int first, int count, double[] x) {
    block.copyRows(from + first, count, x);
    for (int row = 0; factors.length > 0 && row < count; row++) {
      JavaBLAS.getInstance().dscal(features, factors[first + row], x, row * features, 1);
    }
    for (int row = 0; moved.length > 0 && row < count; row++) {
      for (int j : moved) {
        x[row * features + j] -= shift[j];
      }
    }
  }
}
