package io.sparknccl.ml;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparknccl.testing.Sessions;
import io.sparknccl.testing.Sources;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** Fits a linear model with MLlib and with this library, and compares the two. */
final class Fits {
  private Fits() {}

  static <T extends Params> T with(T estimator, Map<String, Object> parameters) {
    parameters.forEach((name, value) -> estimator.set(estimator.getParam(name), value));
    return estimator;
  }

  /** Converges as far as doubles allow, unless the parameters say otherwise. */
  static Model<?> fit(Estimator<?> estimator, Map<String, Object> parameters, Dataset<Row> data) {
    return with(with(estimator, Map.of("tol", 1e-13, "maxIter", 1000)), parameters).fit(data);
  }

  static Model<?> mllib(boolean logistic, Map<String, Object> parameters, List<Row> rows) {
    return fit(
        logistic ? new LogisticRegression() : new LinearRegression(),
        parameters,
        Data.frame(rows, 1));
  }

  static Model<?> ours(
      boolean logistic, Map<String, Object> parameters, Dataset<Row> data, int ranks) {
    return fit(
        logistic
            ? new CollectiveLogisticRegression().setNumRanks(ranks)
            : new CollectiveLinearRegression().setNumRanks(ranks),
        parameters,
        data);
  }

  /** Returns MLlib's model, having checked ours against it on two ranks. */
  static Model<?> check(boolean logistic, Map<String, Object> parameters, List<Row> rows) {
    Model<?> expected = mllib(logistic, parameters, rows);
    assertSame(ours(logistic, parameters, Data.frame(rows, 3), 2), expected);
    return expected;
  }

  static void assertSame(Model<?> actual, Model<?> expected) {
    assertThat(actual.getClass()).isEqualTo(expected.getClass());
    assertClose(slopes(actual), slopes(expected), 1e-4);
    assertClose(all(actual), all(expected), 1e-4);
    double[] theirs = history(expected);
    double[] own = history(actual);
    assertClose(new double[] {own[0]}, new double[] {theirs[0]}, 1e-8);
    assertClose(new double[] {own[own.length - 1]}, new double[] {theirs[theirs.length - 1]}, 1e-8);
  }

  /** Relative, in norm. */
  static void assertClose(double[] actual, double[] expected, double tolerance) {
    assertThat(actual).hasSameSizeAs(expected);
    if (!Arrays.equals(actual, expected)) {
      // An infinite norm would allow any difference.
      assertThat(Arrays.stream(expected))
          .as(() -> Arrays.toString(actual) + " against " + Arrays.toString(expected))
          .allMatch(Double::isFinite);
      assertThat(Math.sqrt(Vectors.sqdist(Vectors.dense(actual), Vectors.dense(expected))))
          .as(() -> Arrays.toString(actual) + " against " + Arrays.toString(expected))
          .isLessThanOrEqualTo(tolerance * Vectors.norm(Vectors.dense(expected), 2));
    }
  }

  static double[] slopes(Model<?> model) {
    if (model instanceof LinearSVCModel svc) {
      return svc.coefficients().toArray();
    }
    return model instanceof LogisticRegressionModel logistic
        ? logistic.coefficientMatrix().toArray()
        : ((LinearRegressionModel) model).coefficients().toArray();
  }

  static double[] history(Model<?> model) {
    if (model instanceof LinearSVCModel svc) {
      return svc.summary().objectiveHistory();
    }
    return model instanceof LogisticRegressionModel logistic
        ? logistic.summary().objectiveHistory()
        : ((LinearRegressionModel) model).summary().objectiveHistory();
  }

  /** Checks a fit on 1 rank and on 3, of dense rows, of sparse ones, and of both in Parquet. */
  static void everyWay(List<Row> rows, Path folder, BiConsumer<Dataset<Row>, Integer> check) {
    check.accept(Sources.parquet(Data.frame(Data.stored(rows, Data.Storage.MIXED), 3), folder), 3);
    if (!Sessions.QUICK) {
      for (Data.Storage storage : List.of(Data.Storage.DENSE, Data.Storage.SPARSE)) {
        IntStream.of(1, 3)
            .forEach(ranks -> check.accept(Data.frame(Data.stored(rows, storage), 2), ranks));
      }
    }
  }

  static double[] all(Model<?> model) {
    double[] intercepts =
        model instanceof LogisticRegressionModel logistic
            ? logistic.interceptVector().toArray()
            : new double[] {
              model instanceof LinearSVCModel svc
                  ? svc.intercept()
                  : ((LinearRegressionModel) model).intercept()
            };
    return DoubleStream.concat(Arrays.stream(slopes(model)), Arrays.stream(intercepts)).toArray();
  }
}
