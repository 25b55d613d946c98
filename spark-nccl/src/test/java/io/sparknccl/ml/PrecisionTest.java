package io.sparknccl.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Logs;
import io.sparknccl.testing.Sessions;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.commons.math3.linear.ArrayRealVector;
import org.apache.commons.math3.linear.MatrixUtils;
import org.apache.commons.math3.linear.RealMatrix;
import org.apache.commons.math3.linear.RealVector;
import org.apache.commons.math3.linear.SingularValueDecomposition;
import org.apache.commons.math3.stat.StatUtils;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Offsets and scales from 1e-12 to 1e12 cost no digits. */
@Contract
class PrecisionTest {
  private static final int ROWS = 90;

  /** Random rows, with a label of each kind that depends on every feature. */
  private record Sample(List<Row> real, List<Row> binary, int features, int ranks) {
    static Sample of(long seed) {
      SplittableRandom random = new SplittableRandom(seed);
      int features = random.nextInt(1, 5);
      double[][] noise = new double[features + 1][];
      double[][] columns = new double[features + 1][];
      for (int j = 0; j < features; j++) {
        noise[j] = DoubleStream.generate(random::nextGaussian).limit(ROWS).toArray();
        columns[j] = place(noise[j], random);
        // Never, once, or often.
        for (int gaps = new int[] {0, 0, 1, ROWS / 2}[random.nextInt(4)]; gaps > 0; gaps--) {
          columns[j][random.nextInt(ROWS)] = 0;
        }
      }
      double[] margins =
          IntStream.range(0, ROWS)
              .mapToDouble(
                  i ->
                      IntStream.range(0, features).mapToDouble(j -> noise[j][i]).sum() / 2
                          + random.nextGaussian())
              .toArray();
      double[] labels = place(margins, random);
      List<Row> real = new ArrayList<>();
      List<Row> binary = new ArrayList<>();
      for (int i = 0; i < ROWS; i++) {
        int row = i;
        Vector dense =
            Vectors.dense(IntStream.range(0, features).mapToDouble(j -> columns[j][row]).toArray());
        Vector x = seed % 3 == 0 || (seed % 3 == 1 && i % 2 == 0) ? dense.toSparse() : dense;
        double weight = random.nextDouble(0.2, 3);
        real.add(RowFactory.create(labels[i], x, weight));
        binary.add(RowFactory.create(margins[i] > 0 ? 1.0 : 0.0, x, weight));
        if (Arrays.stream(dense.toArray()).anyMatch(value -> value == 0)) {
          // A lone gap with one class would have no finite best model.
          binary.add(RowFactory.create(margins[i] > 0 ? 0.0 : 1.0, x, weight));
        }
      }
      return new Sample(real, binary, features, 1 + (int) (seed % 2));
    }

    /** A double tells apart no differences that are much smaller than 1e-13 of its size. */
    private static double[] place(double[] noise, SplittableRandom random) {
      double offset = Math.pow(10, random.nextDouble(-12, 12)) * (random.nextBoolean() ? 1 : -1);
      double scale = Math.max(Math.pow(10, random.nextDouble(-12, 12)), Math.abs(offset) * 1e-13);
      return Arrays.stream(noise).map(value -> offset + scale * value).toArray();
    }
  }

  static LongStream seeds() {
    return LongStream.range(
        0, Long.getLong("sparknccl.test.seeds", Sessions.QUICK ? 3 : Sessions.ON_GPU ? 12 : 30));
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void linearModelsAreTheExactMinimum(long seed) {
    Sample sample = Sample.of(seed);
    check(sample, false, Map.of("solver", "normal"), 1e-8);
    check(sample, false, Map.of("solver", "normal", "fitIntercept", false), 1e-8);
    check(sample, false, Map.of("solver", "l-bfgs"), 1e-5);
    check(sample, true, Map.of(), 1e-5);
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void aStepOfKMeansIsTheExactOne(long seed) {
    Sample sample = Sample.of(seed);
    List<Row> rows = new ArrayList<>(sample.real());
    if (seed % 2 == 0) {
      rows.add(Data.row(0, new Random(seed).doubles(sample.features(), 1e11, 1e12).toArray()));
    }
    CollectiveKMeans estimator =
        new CollectiveKMeans().setK(4).setWeightCol("weight").setNumRanks(sample.ranks());
    Vector[] start = estimator.setMaxIter(0).fit(Data.frame(rows, 3)).clusterCenters();
    KMeansModel next = estimator.setMaxIter(1).fit(Data.frame(rows, 3));
    assertThat(start).hasSize(4);
    Map<Integer, List<Row>> clusters =
        rows.stream().collect(Collectors.groupingBy(row -> Exact.nearest(row, start)));
    double cost = 0;
    for (int c = 0; c < start.length; c++) {
      List<Row> own = clusters.getOrDefault(c, List.of());
      double[] from = start[c].toArray();
      double spread =
          own.isEmpty()
              ? 0
              : Exact.mean(own, row -> Exact.squaredDistance(Exact.features(row), from))
                  .doubleValue();
      cost += spread * own.stream().mapToDouble(row -> row.getDouble(2)).sum();
      for (int j = 0; !own.isEmpty() && j < from.length; j++) {
        int feature = j;
        double mean = Exact.mean(own, row -> Exact.of(Exact.features(row)[feature])).doubleValue();
        assertThat(next.clusterCenters()[c].apply(j))
            .isCloseTo(mean, within(1e-7 * Math.sqrt(spread) + 2 * Math.ulp(mean)));
      }
    }
    assertThat(next.summary().trainingCost()).isCloseTo(cost, within(1e-8 * cost));
  }

  @ParameterizedTest
  @CsvSource({
    "1,0 1 1e10,false",
    "50,0 1 1e12,false",
    "50,0 1 1e12,true",
    "20,0 1e-12 1e-6 1 1e6 1e12,true"
  })
  void outliersHideNoCluster(int copies, String values, boolean sparse) {
    List<Vector> points =
        Arrays.stream(values.split(" ", -1))
            .map(text -> Vectors.dense(Double.parseDouble(text)))
            .toList();
    List<Row> rows = new ArrayList<>();
    for (int i = 0; i < points.size(); i++) {
      Row row = RowFactory.create(0.0, sparse ? points.get(i).toSparse() : points.get(i), 1.0);
      rows.addAll(Collections.nCopies(i < 2 ? copies : 1, row));
    }
    KMeansModel model =
        new CollectiveKMeans().setK(points.size()).setNumRanks(2).fit(Data.frame(rows, 2));
    assertThat(model.clusterCenters()).containsExactlyInAnyOrderElementsOf(points);
    assertThat(model.summary().trainingCost()).isZero();
  }

  @Test
  void sparseRowsFarFromZeroGiveTheSlopeOfDenseOnes() {
    List<Row> rows =
        IntStream.range(0, 40)
            .map(i -> i % 2 * 2 - 1)
            .mapToObj(
                sign -> RowFactory.create(2.0 * sign, Vectors.dense(1e8 + sign).toSparse(), 1.0))
            .toList();
    assertThat(Fits.slopes(Fits.ours(false, Map.of(), Data.frame(rows, 2), 2))[0])
        .isCloseTo(2, within(1e-12));
  }

  /** A plain sum of this many values drifts by far more than they differ. */
  @Test
  @Tag("full")
  void manyRowsFarFromZeroKeepTheirDifferences() {
    Dataset<Row> data =
        Sessions.contract()
            .range(0, 400_000, 1, 1)
            .selectExpr("array(1e12 + 100.5d + id % 2 / 512) features", "double(id % 2) label");
    assertThat(Fits.slopes(Fits.ours(false, Map.of(), data, 1))[0]).isCloseTo(512, within(1e-6));
    assertThat(new CollectiveKMeans().setNumRanks(1).fit(data).clusterCenters())
        .containsExactlyInAnyOrder(
            Vectors.dense(1e12 + 100.5), Vectors.dense(1e12 + 100.5 + 1.0 / 512));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aUselessColumnCostsTheOthersNoDigits(boolean repeats) {
    List<Row> rows =
        IntStream.range(0, 81)
            .mapToObj(
                i ->
                    Data.row(
                        2 * (1e7 + i % 9) - 3.0 * Math.floorDiv(i, 9),
                        1e7 + i % 9,
                        Math.floorDiv(i, 9),
                        repeats ? Math.floorDiv(i, 9) : 0))
            .toList();
    double[] slopes = new double[3];
    List<String> warnings =
        Logs.warningsOf(
            () ->
                System.arraycopy(
                    Fits.slopes(
                        Fits.ours(
                            false,
                            Map.of("fitIntercept", false, "tol", 1e-6),
                            Data.frame(rows, 2),
                            2)),
                    0,
                    slopes,
                    0,
                    3));
    assertThat(new double[] {slopes[0], slopes[1] + slopes[2]})
        .containsExactly(new double[] {2, -3}, within(1e-8));
    assertThat(warnings)
        .hasSize(repeats ? 1 : 0)
        .allMatch(text -> text.contains("explain those at 2"));
  }

  /** Each row is a random walk, so that the features are also nearly dependent. */
  @ParameterizedTest
  @CsvSource({"50,100,true", "200,400,true", "120,130,false", "30,300,false"})
  void moreFeaturesThanRowsGiveTheShortestSolution(int count, int features, boolean intercept) {
    Random random = new Random(count);
    double[][] x = new double[count][features];
    double[] y = new double[count];
    for (int i = 0; i < count; i++) {
      Arrays.setAll(x[i], j -> random.nextGaussian());
      Arrays.parallelPrefix(x[i], Double::sum);
      y[i] = x[i][10] - x[i][features - 1] / 5 + 0.3 * random.nextGaussian();
    }
    List<Row> rows = IntStream.range(0, count).mapToObj(i -> Data.row(y[i], x[i])).toList();
    RealMatrix scaled = MatrixUtils.createRealMatrix(x);
    double[] deviations = new double[features];
    for (int j = 0; j < features; j++) {
      RealVector column = scaled.getColumnVector(j);
      deviations[j] = Math.sqrt(StatUtils.variance(column.toArray()));
      double mean = intercept ? StatUtils.mean(column.toArray()) : 0;
      scaled.setColumnVector(j, column.mapSubtract(mean).mapDivide(deviations[j]));
    }
    RealVector labels = new ArrayRealVector(y).mapSubtract(intercept ? StatUtils.mean(y) : 0);
    Fits.assertClose(
        Fits.slopes(Fits.ours(false, Map.of("fitIntercept", intercept), Data.frame(rows, 2), 2)),
        new SingularValueDecomposition(scaled)
            .getSolver()
            .solve(labels)
            .ebeDivide(new ArrayRealVector(deviations))
            .toArray(),
        1e-6);
  }

  /** Compares predictions, allowing for the rounding of each coefficient of the exact model. */
  private static void check(
      Sample sample, boolean logistic, Map<String, Object> parameters, double tolerance) {
    List<Row> rows = logistic ? sample.binary() : sample.real();
    int size = sample.features() + (parameters.containsKey("fitIntercept") ? 0 : 1);
    BigDecimal[] expected = Exact.minimum(rows, size, logistic);
    Map<String, Object> weighted = new HashMap<>(parameters);
    weighted.put("weightCol", "weight");
    double[] found = Fits.all(Fits.ours(logistic, weighted, Data.frame(rows, 3), sample.ranks()));
    BigDecimal[] actual =
        Arrays.stream(found, 0, size).mapToObj(Exact::of).toArray(BigDecimal[]::new);
    double unit =
        logistic
            ? 1
            : Math.sqrt(
                Exact.mean(
                        rows,
                        row ->
                            Exact.margin(expected, row).subtract(Exact.of(row.getDouble(0))).pow(2))
                    .doubleValue());
    for (int j = 0; size > sample.features() && j < sample.features(); j++) {
      int feature = j;
      double deviation = Exact.deviation(rows, row -> Exact.features(row)[feature]);
      assertThat(found[j])
          .as("slope %d under %s", j, parameters)
          .isCloseTo(expected[j].doubleValue(), within(tolerance * unit / deviation));
    }
    for (Row row : rows) {
      double magnitude =
          Math.abs(row.getDouble(0))
              + IntStream.range(0, sample.features())
                  .mapToDouble(j -> Math.abs(found[j] * Exact.features(row)[j]))
                  .sum();
      assertThat(Exact.margin(actual, row).subtract(Exact.margin(expected, row)).doubleValue())
          .as("a prediction under %s", parameters)
          .isCloseTo(0, within(10 * tolerance * unit + 32 * Math.ulp(magnitude)));
    }
  }
}
