package io.sparknccl.internal.ml.cpu;

import io.sparknccl.Buffer;
import io.sparknccl.internal.ml.data.DenseBlock;
import io.sparknccl.internal.ml.data.Loss;
import io.sparknccl.internal.ml.data.Samples;
import io.sparknccl.internal.ml.data.Share;
import io.sparknccl.internal.ml.data.SparseBlock;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;

/** Training rows that stay where the pack stage left them, on the heap. */
public final class CpuSamples extends Samples {
  private final List<Tile> tiles = new ArrayList<>();
  private final TileWorkers workers;
  private double[] coefficients = {};

  /**
   * @param check throws when a pass should stop
   */
  public CpuSamples(Share share, int threads, Runnable check) {
    super(share);
    this.workers = new TileWorkers(threads, check);
  }

  /** How many bytes of rows and sums a process can hold. */
  public static long capacity() {
    return Runtime.getRuntime().maxMemory() / 4 * 3;
  }

  @Override
  protected void add(DenseBlock block, int firstRow) {
    tiles.addAll(DenseTile.cut(block, firstRow));
  }

  @Override
  protected void add(SparseBlock block, int firstRow) {
    tiles.addAll(SparseTile.cut(block, firstRow));
  }

  @Override
  protected void finishLoading() {
    tiles.sort(Comparator.comparingInt(tile -> tile.firstRow));
  }

  @Override
  protected double[] featureMoments(double[] centre) {
    return workers
        .sum(
            tiles,
            MOMENTS * (features + 1),
            (tile, sums, scratch) -> tile.addMoments(centre, weights, sums, scratch))
        .clone();
  }

  @Override
  public void pass(Loss kind, int outputs, Buffer source, Buffer target) {
    int intercepts = features * outputs;
    if (coefficients.length != source.count()) {
      coefficients = new double[intercepts + outputs];
    }
    source.copyTo(coefficients);
    target.copyFrom(
        workers.sum(
            tiles,
            intercepts + outputs + 1,
            (tile, sums, scratch) -> {
              double[] margins = margins(tile, outputs, coefficients, scratch);
              double loss = 0;
              for (int i = 0, row = tile.firstRow; i < tile.rows; i++, row++) {
                loss +=
                    Losses.apply(kind, margins, i * outputs, outputs, labels[row], weights[row]);
                for (int output = 0; output < outputs; output++) {
                  sums[intercepts + output] += margins[i * outputs + output];
                }
              }
              sums[intercepts + outputs] += loss;
              tile.addGradient(outputs, margins, sums, scratch);
            }));
  }

  @Override
  public double[] gram(double[] centre) {
    int width = features + 1;
    List<Tile> dense = tiles.stream().filter(DenseTile.class::isInstance).toList();
    double[] gram =
        workers
            .sum(
                dense,
                width * width,
                (tile, sums, scratch) ->
                    ((DenseTile) tile).addGram(centre, labels, weights, sums, scratch))
            .clone();
    if (rows > denseRows) {
      addSparseGram(tiles.subList(dense.size(), tiles.size()), centre, gram);
    }
    return gram;
  }

  @Override
  public void measureFrom(double[] origin) {
    double norm = Arrays.stream(origin).reduce(0, (sum, value) -> sum + value * value);
    workers.sum(tiles, 0, (tile, none, scratch) -> tile.measure(origin, norm, labels, scratch));
  }

  @Override
  public void nearest(int outputs, double[] scores, int[] centres, double[] losses) {
    workers.sum(
        tiles,
        0,
        (tile, none, scratch) -> {
          double[] margins = margins(tile, outputs, scores, scratch);
          for (int i = 0, row = tile.firstRow; i < tile.rows; i++, row++) {
            centres[row] = Losses.least(margins, i * outputs, outputs);
            losses[row] = Math.max(0, labels[row] + margins[i * outputs + centres[row]]);
          }
        });
  }

  @Override
  public double[] row(int row) {
    Tile tile = tiles.stream().filter(t -> row < t.firstRow + t.rows).findFirst().orElseThrow();
    return tile.row(row - tile.firstRow);
  }

  @Override
  public void close() {
    workers.close();
  }

  private double[] margins(Tile tile, int outputs, double[] matrix, Workspace scratch) {
    double[] margins = scratch.margins(tile.rows * outputs);
    for (int row = 0; row < tile.rows; row++) {
      System.arraycopy(matrix, features * outputs, margins, row * outputs, outputs);
    }
    tile.multiply(outputs, matrix, margins, scratch);
    return margins;
  }

  private void addSparseGram(List<Tile> sparse, double[] centre, double[] gram) {
    int width = features + 1;
    int rawWidth = width + 1;
    double[] raw =
        workers.sum(
            sparse,
            rawWidth * rawWidth,
            (tile, sums, scratch) ->
                ((SparseTile) tile).addRawGram(centre[features], labels, weights, sums));
    double[] shift = centre.clone();
    shift[features] = 0;
    int totals = width * rawWidth;
    for (int i = 0; i < width; i++) {
      for (int j = 0; j < width; j++) {
        gram[i * width + j] +=
            (raw[i * rawWidth + j] - shift[i] * raw[totals + j])
                - shift[j] * (raw[totals + i] - shift[i] * raw[totals + width]);
      }
    }
  }
}
