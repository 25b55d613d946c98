package io.sparknccl.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparknccl.Phase;
import io.sparknccl.internal.ml.gpu.DeviceSpace;
import io.sparknccl.testing.Contract;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.classification.LinearSVC;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.linalg.Matrices;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Each optimiser's objective beside MLlib's, iteration by iteration. */
@Contract
class StepsTest {
  private static final int ITERATIONS = 14;
  private static final int FEATURES = 12;

  enum Method {
    LBFGS,
    MULTINOMIAL,
    SQUARES,
    OWL_QN,
    HINGE,
    BOUNDED,
    HUBER;

    int classes() {
      return this == SQUARES || this == HUBER ? 0 : this == MULTINOMIAL ? 3 : 2;
    }

    Estimator<?> estimator(boolean ours) {
      if (this == HINGE) {
        return ours ? new CollectiveLinearSVC().setNumRanks(2) : new LinearSVC();
      }
      if (classes() == 0) {
        return ours ? new CollectiveLinearRegression().setNumRanks(2) : new LinearRegression();
      }
      return ours ? new CollectiveLogisticRegression().setNumRanks(2) : new LogisticRegression();
    }

    Map<String, Object> parameters(int features) {
      return switch (this) {
        case LBFGS, MULTINOMIAL, HINGE -> Map.of("regParam", 1e-3);
        case SQUARES -> Map.of("solver", "l-bfgs", "regParam", 1e-3, "standardization", false);
        case OWL_QN -> Map.of("regParam", 0.01, "elasticNetParam", 0.8);
        case BOUNDED ->
            Map.of(
                "lowerBoundsOnCoefficients",
                Matrices.zeros(1, features),
                "upperBoundsOnCoefficients",
                Matrices.dense(
                    1, features, DoubleStream.generate(() -> 0.3).limit(features).toArray()));
        case HUBER -> Map.of("loss", "huber");
      };
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"LBFGS", "OWL_QN", "BOUNDED"})
  void theObjectivesAreMllibs(Method method) {
    compare(method, FEATURES);
  }

  @Tag("full")
  @ParameterizedTest
  @EnumSource(names = {"MULTINOMIAL", "SQUARES", "HINGE", "HUBER"})
  void soAreThoseOfTheOtherLosses(Method method) {
    compare(method, FEATURES);
  }

  /** On NCCL the optimiser of so many coefficients works on the GPU. */
  @Tag("full")
  @ParameterizedTest
  @EnumSource(names = {"MULTINOMIAL", "OWL_QN", "BOUNDED", "HUBER"})
  void soAreThoseOfWideModels(Method method) {
    compare(method, DeviceSpace.LEAST_LENGTH + 100);
  }

  @Tag("gpu")
  @Test
  void anIterationOnTheGpuDownloadsNoVector() {
    int features = 300_000;
    Dataset<Row> data = Data.frame(rows(2, features), 2);
    long[] bytes =
        IntStream.of(2, 7)
            .mapToLong(
                iterations -> {
                  CollectiveLogisticRegression estimator =
                      new CollectiveLogisticRegression()
                          .setNumRanks(1)
                          .setMaxIter(iterations)
                          .setTol(0);
                  assertThat(estimator.fit(data).summary().totalIterations()).isEqualTo(iterations);
                  return estimator.lastMetrics().orElseThrow().ranks().get(0).bytes(Phase.DOWNLOAD);
                })
            .toArray();
    assertThat(bytes[1] - bytes[0]).isLessThan(8L * features);
  }

  private static void compare(Method method, int features) {
    List<Row> rows = rows(method.classes(), features);
    Map<String, Object> parameters = new HashMap<>(method.parameters(features));
    parameters.putAll(Map.of("maxIter", ITERATIONS, "tol", 0.0, "weightCol", "weight"));
    Model<?> mllibs = Fits.fit(method.estimator(false), parameters, Data.frame(rows, 1));
    Model<?> ours = Fits.fit(method.estimator(true), parameters, Data.frame(rows, 3));
    double[] expected = Fits.history(mllibs);
    assertThat(expected.length).as("a run that is long enough to tell").isGreaterThan(6);
    assertThat(Fits.history(ours)).containsExactly(expected, within(1e-9 * expected[0]));
    Fits.assertClose(Fits.all(ours), Fits.all(mllibs), 1e-6);
  }

  /** Correlated features, which take many iterations, spread over that many positions. */
  private static List<Row> rows(int classes, int features) {
    int[] positions =
        IntStream.range(0, FEATURES).map(j -> j * (features - 1) / (FEATURES - 1)).toArray();
    return Data.rows(300, FEATURES, classes, Data.Storage.DENSE).stream()
        .map(
            row -> {
              double[] x = row.<Vector>getAs(1).toArray().clone();
              for (int j = 5; j < FEATURES; j++) {
                x[j] += 0.9 * x[j - 1];
              }
              x[1] = 0;
              return RowFactory.create(
                  row.get(0), Vectors.sparse(features, positions, x).compressed(), row.get(2));
            })
        .toList();
  }
}
