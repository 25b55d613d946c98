package io.sparknccl.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.sparknccl.spark.RankContext;
import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.AtEachSize;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Logs;
import io.sparknccl.testing.Ranks;
import io.sparknccl.testing.Sessions;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Test;

@Contract
class OwnLossTest {
  /** Half the squared distance to each point (id, 10), summed. */
  private static LocalLoss distances(RankContext rank) {
    return (point, gradient) -> {
      double loss = 0;
      for (Row row : rank.partition().rows()) {
        double[] offsets = {point[0] - row.getLong(0), point[1] - 10};
        Arrays.setAll(gradient, i -> gradient[i] + offsets[i]);
        loss += (offsets[0] * offsets[0] + offsets[1] * offsets[1]) / 2;
      }
      return loss;
    };
  }

  @AtEachSize
  void theMinimumOfDistancesIsTheMeanShrunkByAnyL1Penalty(int size) {
    SparkCollectives group = Sessions.group(Sessions.contract(), size);
    Dataset<Row> ids = Sessions.contract().range(0, 5, 1, 3).toDF();
    Minimizer minimizer = Minimizer.lbfgs().withTolerance(1e-12);
    Minimum plain = minimizer.minimize(group, ids, new double[2], OwnLossTest::distances);
    Fits.assertClose(plain.point(), new double[] {2, 10}, 1e-8);
    assertThat(plain.history()[0]).isEqualTo(265);
    assertThat(plain.value()).isCloseTo(5, within(1e-9));
    Minimum shrunk =
        minimizer
            .withL1(new double[] {11, 5})
            .minimize(group, ids, new double[2], OwnLossTest::distances);
    Fits.assertClose(shrunk.point(), new double[] {0, 9}, 1e-7);
  }

  @Test
  void insideARankEveryRankGetsTheResult() {
    Ranks.run(
        2,
        comm -> {
          LocalLoss loss =
              (point, gradient) -> {
                gradient[0] = point[0] - comm.rank();
                return gradient[0] * gradient[0] / 2;
              };
          Minimum best = Minimizer.lbfgs().minimize(comm, loss, new double[] {7 + comm.rank()});
          assertThat(best.point()[0]).isCloseTo(0.5, within(1e-6));
          assertThat(best.history()[0]).isEqualTo(42.5);
        });
  }

  @Test
  void aLossThatFailsOrIsNotANumberFailsTheCall() {
    SparkCollectives group = Sessions.group(Sessions.contract(), 2);
    Dataset<Row> ids = Sessions.contract().range(2).toDF();
    assertThatThrownBy(
            () ->
                Minimizer.lbfgs()
                    .minimize(
                        group,
                        ids,
                        new double[1],
                        rank -> (point, gradient) -> point[rank.communicator().rank()]))
        .hasMessageContaining("rank 1")
        .hasCauseInstanceOf(ArrayIndexOutOfBoundsException.class);
    assertThatThrownBy(
            () ->
                Minimizer.lbfgs()
                    .minimize(group, ids, new double[1], rank -> (point, gradient) -> Double.NaN))
        .hasMessageContaining("the objective is NaN");
  }

  @AtEachSize
  void aggregateGivesWhatTreeAggregateGives(int size) {
    SparkCollectives group = Sessions.group(Sessions.contract(), size);
    JavaRDD<Integer> numbers =
        JavaSparkContext.fromSparkContext(Sessions.contract().sparkContext())
            .parallelize(IntStream.range(0, 10).boxed().toList(), 12);
    assertThat(group.aggregate(numbers, 3, (sums, n) -> sums[n % 3] += n))
        .containsExactly(18, 12, 15);
    assertThat(group.aggregate(numbers.filter(n -> false), 2, (sums, n) -> sums[0]++))
        .containsExactly(0, 0);
  }

  @Test
  void aMinimumSaysWhyItStoppedAndAFailedLineSearchWarns() {
    SparkCollectives group = Sessions.group(Sessions.contract(), 2);
    Dataset<Row> ids = Sessions.contract().range(5).toDF();
    LocalLoss.Factory wrongGradient =
        rank ->
            (point, gradient) -> {
              gradient[0] = -1 - point[0];
              return point[0] * point[0] + point[0];
            };
    List<Minimum.Stop> stops = new ArrayList<>();
    List<String> warnings =
        Logs.warningsOf(
            () -> {
              stops.add(
                  Minimizer.lbfgs()
                      .minimize(group, ids, new double[2], OwnLossTest::distances)
                      .stop());
              stops.add(
                  Minimizer.lbfgs()
                      .withMaxIterations(0)
                      .minimize(group, ids, new double[2], OwnLossTest::distances)
                      .stop());
              stops.add(
                  Minimizer.lbfgs().minimize(group, ids, new double[1], wrongGradient).stop());
            });
    assertThat(stops)
        .containsExactly(
            Minimum.Stop.CONVERGED, Minimum.Stop.MAX_ITERATIONS, Minimum.Stop.LINE_SEARCH_FAILED);
    assertThat(warnings).singleElement().asString().contains("the line search failed");
  }

  @Test
  void aMinimumFarFromTheStartIsReached() {
    Ranks.run(
        1,
        comm -> {
          for (double target : new double[] {1e3, -1e6}) {
            Minimum best =
                Minimizer.lbfgs()
                    .minimize(
                        comm,
                        (point, gradient) -> {
                          gradient[0] = 2 * (point[0] - target);
                          return gradient[0] * gradient[0] / 4;
                        },
                        new double[1]);
            assertThat(best.point()[0]).isCloseTo(target, within(1e-5));
          }
        });
  }
}
