package io.sparknccl.internal.ml.cpu;

import io.sparknccl.Buffer;
import io.sparknccl.internal.ml.data.Centres;
import io.sparknccl.internal.ml.data.DenseBlock;
import io.sparknccl.internal.ml.data.Folds;
import io.sparknccl.internal.ml.data.Loss;
import io.sparknccl.internal.ml.data.Samples;
import io.sparknccl.internal.ml.data.Share;
import io.sparknccl.internal.ml.data.SparseBlock;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;

/** Training rows that stay where the pack stage left them, on the heap. */
public final class CpuSamples extends Samples {
  private final List<Tile> tiles = new ArrayList<>();
  private final TileWorkers workers;
  private final int widest;
  private double[] coefficients = {};
  private double[] origin = {};
  private double originNorm;

  /**
   * @param widest the most outputs that a pass will have
   */
  public CpuSamples(Share share, int widest, TileWorkers workers) {
    super(share);
    this.widest = widest;
    this.workers = workers;
  }

  /** The heap that a pass holds on one thread: the coefficients and the sums. */
  public static long passBytes(int features, int outputs) {
    return 2 * 8L * (features + 1) * outputs;
  }

  @Override
  protected void add(DenseBlock block, int firstRow) {
    tiles.addAll(DenseTile.cut(block, firstRow, widest));
  }

  @Override
  protected void add(SparseBlock block, int firstRow) {
    tiles.addAll(SparseTile.cut(block, firstRow, widest));
  }

  @Override
  protected void finishLoading() {
    tiles.sort(Comparator.comparingInt(tile -> tile.firstRow));
  }

  @Override
  protected void numbersChanged() { // Passes read the arrays themselves.
  }

  @Override
  protected void subtractFromFeatures(double[] point) {
    int[] moved = IntStream.range(0, features).filter(j -> point[j] != 0).toArray();
    workers.sum(tiles, 0, (tile, none, scratch) -> tile.subtract(point, moved));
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
    passAll(kind, outputs, new int[] {Folds.NONE}, source, target);
  }

  @Override
  public int mostMargins() {
    return Integer.MAX_VALUE;
  }

  @Override
  public void passAll(Loss kind, int outputs, int[] heldOut, Buffer source, Buffer target) {
    if (coefficients.length != source.count()) {
      coefficients = new double[(int) source.count()];
    }
    source.copyTo(coefficients);
    if (kind == Loss.NEAREST) {
      CentreSearch search = new CentreSearch(outputs, coefficients, origin, originNorm);
      target.copyFrom(
          workers.sum(
              tiles,
              sumsLength(kind, outputs),
              (tile, sums, scratch) -> search.addTo(sums, tile, labels, weights, scratch)));
      return;
    }
    Losses losses = new Losses(kind, outputs, heldOut, coefficients);
    int columns = outputs * heldOut.length;
    target.copyFrom(
        workers.sum(
            tiles,
            sumsLength(kind, outputs) * heldOut.length,
            (tile, sums, scratch) -> {
              double[] margins = tile.margins(columns, coefficients, scratch);
              losses.apply(tile, margins, this, sums);
              tile.addGradient(columns, margins, sums, scratch);
            }));
  }

  @Override
  public void multiply(double[] slopes, double[] products) {
    double[] line = Arrays.copyOf(slopes, features + 1);
    workers.sum(
        tiles,
        0,
        (tile, none, scratch) ->
            System.arraycopy(
                tile.margins(1, line, scratch), 0, products, tile.firstRow, tile.rows));
  }

  @Override
  protected boolean normalizeRows() {
    return workers
            .sum(
                tiles,
                1,
                (tile, failures, scratch) -> failures[0] += tile.normalize(scratch) ? 0 : 1)[0]
        == 0;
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
  public void measureFrom(double[] point) {
    origin = point;
    originNorm = Centres.squaredLength(point);
    workers.sum(
        tiles, 0, (tile, none, scratch) -> tile.measure(origin, originNorm, labels, scratch));
  }

  @Override
  public void nearest(int outputs, double[] matrix, int[] centres, double[] losses) {
    CentreSearch search = new CentreSearch(outputs, matrix, origin, originNorm);
    workers.sum(
        tiles,
        0,
        (tile, none, scratch) ->
            search.search(
                tile,
                labels,
                scratch,
                (index, centre, distance, doubtful) -> {
                  centres[tile.firstRow + index] = centre;
                  losses[tile.firstRow + index] = distance;
                }));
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

  private void addSparseGram(List<Tile> sparse, double[] centre, double[] gram) {
    int width = features + 1;
    int rawWidth = width + 1;
    // A feature that is zero in half the weight is spread as widely as its mean is far, so
    // centring it afterwards costs no digits.
    double half = Arrays.stream(weights, denseRows, rows).sum() / 2;
    double[] stored =
        workers.sum(
            sparse,
            features,
            (tile, sums, scratch) -> ((SparseTile) tile).addWeights(weights, sums));
    int[] centred = IntStream.range(0, features).filter(j -> stored[j] > half).toArray();
    double[] raw =
        workers.sum(
            sparse,
            rawWidth * rawWidth,
            (tile, sums, scratch) ->
                ((SparseTile) tile).addRawGram(centred, centre, labels, weights, sums));
    double[] shift = centre.clone();
    shift[features] = 0;
    Arrays.stream(centred).forEach(j -> shift[j] = 0);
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
