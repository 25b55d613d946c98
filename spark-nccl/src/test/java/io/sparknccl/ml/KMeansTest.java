package io.sparknccl.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Sessions;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.spark.ml.clustering.KMeans;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@Contract
class KMeansTest {
  @ParameterizedTest
  @CsvSource({"k-means||,noise,5", "random,noise,5", "k-means||,cancer,4"})
  @Tag("slow")
  @Tag("full")
  void theMedianCostIsAtMostTwoPercentAboveMllibs(String initMode, String set, int k) {
    List<Row> rows =
        set.equals("cancer") ? Data.breastCancer() : Data.rows(1000, 8, 0, Data.Storage.MIXED);
    Dataset<Row> data = Data.frame(rows, 2).cache();
    double[] ours = new double[15];
    double[] theirs = new double[ours.length];
    IntStream.range(0, ours.length)
        .parallel()
        .forEach(
            seed -> {
              Map<String, Object> parameters =
                  Map.of("k", k, "seed", (long) seed, "initMode", initMode, "weightCol", "weight");
              ours[seed] =
                  cost(
                      Fits.with(new CollectiveKMeans().setNumRanks(2), parameters).fit(data), rows);
              theirs[seed] = cost(Fits.with(new KMeans(), parameters).fit(data), rows);
            });
    data.unpersist();
    Arrays.sort(ours);
    Arrays.sort(theirs);
    assertThat(ours[7] / theirs[7]).isLessThan(1.02);
  }

  @ParameterizedTest
  @ValueSource(strings = {"k-means||", "random"})
  void aSeedGivesOneFixedPointOnAnyNumberOfRanks(String initMode) {
    List<Row> rows = Data.rows(400, 5, 0, Data.Storage.MIXED);
    CollectiveKMeans estimator =
        new CollectiveKMeans()
            .setK(5)
            .setInitMode(initMode)
            .setWeightCol("weight")
            .setTol(1e-12)
            .setMaxIter(60);
    List<KMeansModel> models =
        Data.ranks()
            .mapToObj(ranks -> estimator.setNumRanks(ranks).fit(Data.frame(rows, 5)))
            .toList();
    KMeansModel first = models.get(0);
    assertThat(first.summary().numIter()).isBetween(2, 59);
    assertThat(first.summary().trainingCost()).isCloseTo(cost(first, rows), within(1e-7));
    assertThat(Arrays.stream(first.summary().clusterSizes()).sum()).isEqualTo(400);
    models.forEach(model -> Fits.assertClose(centres(model), centres(first), 1e-10));
    assertThat(centres(estimator.setSeed(1).fit(Data.frame(rows, 5)))).isNotEqualTo(centres(first));
  }

  /** On a GPU these rows times these centres take several chunks on each rank. */
  @ParameterizedTest
  @ValueSource(ints = {1, 2})
  void manyCentresGetTheRowsNearestToThem(int ranks) {
    List<Row> rows =
        Data.rows(40_000 * ranks, 2, 0, Data.Storage.DENSE).stream()
            .map(row -> Data.row(0, row.<Vector>getAs(1).toArray()))
            .toList();
    CollectiveKMeans estimator =
        new CollectiveKMeans().setK(2000).setInitMode("random").setNumRanks(ranks);
    KMeansModel start = estimator.setMaxIter(0).fit(Data.frame(rows, 4));
    assertThat(estimator.setMaxIter(1).fit(Data.frame(rows, 4)).summary().trainingCost())
        .isCloseTo(cost(start, rows), within(1e-7));
  }

  @Test
  void clustersFarFromTheOriginAreFound() {
    List<Row> rows =
        IntStream.range(0, 90).mapToObj(i -> Data.row(0, 1e9 + 10 * (i % 3), i % 2)).toList();
    KMeansModel model = new CollectiveKMeans().setK(3).setNumRanks(2).fit(Data.frame(rows, 3));
    assertThat(model.clusterCenters())
        .containsExactlyInAnyOrder(
            Vectors.dense(1e9, 0.5), Vectors.dense(1e9 + 10, 0.5), Vectors.dense(1e9 + 20, 0.5));
    assertThat(model.summary().trainingCost()).isCloseTo(22.5, within(1e-3));
  }

  @ParameterizedTest
  @ValueSource(strings = {"k-means||", "random"})
  void fewerDistinctRowsThanKGiveFewerCentres(String initMode) {
    Dataset<Row> data =
        Sessions.contract()
            .range(0, 6, 1, 3)
            .selectExpr("array(float(coalesce(id % 2, 0)), float(1)) features");
    KMeansModel model =
        new CollectiveKMeans().setK(9).setInitMode(initMode).setNumRanks(2).fit(data);
    assertThat(model.clusterCenters())
        .containsExactlyInAnyOrder(Vectors.dense(0, 1), Vectors.dense(1, 1));
    assertThat(model.transform(data).select("prediction").distinct().count()).isEqualTo(2);
  }

  private static double cost(KMeansModel model, List<Row> rows) {
    Vector[] centres = model.clusterCenters();
    return rows.stream()
        .mapToDouble(
            row ->
                row.getDouble(2)
                    * Vectors.sqdist(row.getAs(1), centres[model.predict(row.getAs(1))]))
        .sum();
  }

  private static double[] centres(KMeansModel model) {
    return Arrays.stream(model.clusterCenters())
        .flatMapToDouble(centre -> Arrays.stream(centre.toArray()))
        .toArray();
  }

  /** Picking them takes longer than the timeout. */
  @Test
  @Tag("full")
  void pickingThousandsOfCentresIsNoTimeout() {
    SparkSession spark = Sessions.contract();
    Dataset<Row> data = Data.frame(Data.rows(8000, 24, 0, Data.Storage.DENSE), 2);
    spark.conf().set("spark.nccl.timeout", "3s");
    try {
      assertThat(
              new CollectiveKMeans()
                  .setK(3000)
                  .setMaxIter(1)
                  .setNumRanks(2)
                  .fit(data)
                  .clusterCenters())
          .hasSize(3000);
    } finally {
      spark.conf().set("spark.nccl.timeout", "60s");
    }
  }

  @Test
  void centresThatCannotExistNeedNoMemory() {
    List<Row> rows = List.of(Data.row(0, new double[5000]));
    assertThat(new CollectiveKMeans().setK(100_000).fit(Data.frame(rows, 1)).clusterCenters())
        .hasSize(1);
  }

  @Test
  void cosineCentresAreMllibs(@TempDir Path folder) {
    Random random = new Random(5);
    List<Row> rows =
        IntStream.range(0, 90)
            .mapToObj(
                i -> {
                  double[] x = {0, 0, 0, random.nextGaussian() / 9};
                  x[i % 3] = 1;
                  double length = Math.exp(5 * random.nextGaussian());
                  return RowFactory.create(
                      0.0,
                      Vectors.dense(Arrays.stream(x).map(v -> v * length).toArray()),
                      1.0 + i % 4);
                })
            .toList();
    // MLlib chooses its first centres by Euclidean distance, which such lengths mislead.
    List<Row> directions =
        Data.change(
            rows, x -> Arrays.stream(x).map(v -> v / Vectors.norm(Vectors.dense(x), 2)).toArray());
    Map<String, Object> parameters =
        Map.of(
            "k",
            3,
            "distanceMeasure",
            "cosine",
            "weightCol",
            "weight",
            "solver",
            "row",
            "tol",
            0.0,
            "maxIter",
            3);
    Function<KMeansModel, double[]> centres =
        model ->
            Arrays.stream(model.clusterCenters())
                .sorted(Comparator.comparingInt(Vector::argmax))
                .flatMapToDouble(c -> Arrays.stream(c.toArray()))
                .toArray();
    KMeansModel expected = Fits.with(new KMeans(), parameters).fit(Data.frame(directions, 1));
    Fits.everyWay(
        rows,
        folder,
        (data, ranks) -> {
          KMeansModel model =
              Fits.with(new CollectiveKMeans().setNumRanks(ranks), parameters).fit(data);
          Fits.assertClose(centres.apply(model), centres.apply(expected), 1e-9);
          assertThat(model.summary().trainingCost())
              .isCloseTo(expected.summary().trainingCost(), within(1e-7));
          assertThat(model.summary().clusterSizes()).containsExactly(30, 30, 30);
        });
  }

  @Test
  void aRandomStartDrawsAgainForRowsThatRepeat() {
    List<Row> rows = IntStream.range(0, 12).mapToObj(i -> Data.row(0, i % 4)).toList();
    CollectiveKMeans estimator =
        new CollectiveKMeans().setInitMode("random").setK(3).setMaxIter(0).setNumRanks(2);
    for (int seed = 0; seed < 4; seed++) {
      assertThat(estimator.setSeed(seed).fit(Data.frame(rows, 2)).clusterCenters())
          .hasSize(3)
          .doesNotHaveDuplicates();
    }
  }
}
