package io.sparknccl.ml;

import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Sessions;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.apache.spark.ml.Model;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Every combination of penalty, intercept and standardization, against MLlib at each rank count.
 */
@Contract
@Tag("slow")
class ParameterGridTest {
  private record Case(
      boolean logistic, int classes, Data.Storage storage, Map<String, Object> parameters) {
    List<Row> rows() {
      return Data.rows(300, 6, classes, storage);
    }
  }

  private static IntStream ranks() {
    return Sessions.QUICK ? IntStream.of(3) : Data.ranks();
  }

  @ParameterizedTest
  @CsvSource({"family,binomial,2", "family,multinomial,3", "solver,l-bfgs,0", "solver,normal,0"})
  void modelsMatchMllibs(String parameter, String value, int classes) {
    List<Case> cases = new ArrayList<>();
    for (double[] penalty : new double[][] {{0, 0}, {0.05, 0}, {0.05, 0.4}, {0.02, 1}}) {
      for (boolean intercept : List.of(true, false)) {
        for (boolean standardization : penalty[0] == 0 ? List.of(true) : List.of(true, false)) {
          String weights = (cases.size() + cases.size() / 4) % 2 == 0 ? "weight" : "";
          cases.add(
              new Case(
                  classes > 0,
                  classes,
                  List.of(Data.Storage.values()).get(cases.size() % 3),
                  Map.of(
                      parameter,
                      value,
                      "regParam",
                      penalty[0],
                      "elasticNetParam",
                      penalty[1],
                      "fitIntercept",
                      intercept,
                      "standardization",
                      standardization,
                      "weightCol",
                      weights)));
        }
      }
    }
    Sessions.contract();
    ExecutorService threads = Executors.newFixedThreadPool(4);
    List<CompletableFuture<Model<?>>> references =
        cases.stream()
            .map(
                c ->
                    CompletableFuture.<Model<?>>supplyAsync(
                        () -> Fits.mllib(c.logistic(), c.parameters(), c.rows()), threads))
            .toList();
    threads.shutdown();
    references.forEach(CompletableFuture::join);
    for (int i = 0; i < cases.size(); i++) {
      Case one = cases.get(i);
      for (int ranks : ranks().toArray()) {
        try {
          Fits.assertSame(
              Fits.ours(one.logistic(), one.parameters(), Data.frame(one.rows(), 4), ranks),
              references.get(i).join());
        } catch (AssertionError e) {
          throw new AssertionError(one + " on " + ranks + " ranks: " + e.getMessage(), e);
        }
      }
    }
  }

  @ParameterizedTest
  @CsvSource({
    "breast_cancer.csv,30,true,0",
    "breast_cancer.csv,30,true,0.5",
    "sample_libsvm_data.txt,692,true,0",
    "sample_multiclass_classification_data.txt,4,true,0.3",
    "sample_linear_regression_data.txt,10,false,0.8"
  })
  void publicDataGivesMllibsModels(String file, int features, boolean logistic, double l1Ratio) {
    List<Row> rows = file.endsWith(".csv") ? Data.breastCancer() : Data.libsvm(file, features);
    Map<String, Object> parameters = Map.of("regParam", 0.1, "elasticNetParam", l1Ratio);
    Model<?> expected = Fits.mllib(logistic, parameters, rows);
    ranks()
        .forEach(
            ranks ->
                Fits.assertSame(
                    Fits.ours(logistic, parameters, Data.frame(rows, 5), ranks), expected));
  }
}
