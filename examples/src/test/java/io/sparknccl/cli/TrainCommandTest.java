package io.sparknccl.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TrainCommandTest {
  @TempDir Path folder;

  @Test
  void aCsvFileGivesAModelThatSparkLoads() throws IOException {
    Path file = write("name;price.net;size;w\na;5;1;1\nb;7;2;2\nc;11;4;1\nd;99;5;0\n");
    Path model = folder.resolve("out");
    Object[] arguments = {
      "train",
      file,
      "--model",
      "linear",
      "--label",
      "price.net",
      "--weight",
      "w",
      "--ranks",
      2,
      "--output",
      model
    };
    assertThat(Run.here(arguments).success())
        .contains("Fitted 4 rows", "in order: size.", "left out: name.", "R2              1.00000");
    SparkSession spark =
        SparkSession.builder().master("local").config("spark.ui.enabled", "false").getOrCreate();
    try {
      assertThat(LinearRegressionModel.load(model.toString()).predict(Vectors.dense(10)))
          .isCloseTo(23, within(1e-9));
    } finally {
      spark.stop();
    }
    assertThat(Run.here(arguments).failure()).contains("out exists");
  }

  @Test
  void libsvmLabelsOfMinusOneBecomeClassZero() throws IOException {
    Path file = write("-1 1:1\n-1 1:2\n+1 2:1\n+1 2:3\n");
    assertThat(
            Run.here("train", file, "--param", "regParam=0.1", "--output", folder.resolve("a"))
                .success())
        .contains("-1 becomes class 0", "accuracy        1.00000");
    assertThat(
            Run.here(
                    "train",
                    file,
                    "--model",
                    "kmeans",
                    "--param",
                    "k=4",
                    "--output",
                    folder.resolve("b"))
                .success())
        .contains("in order: features.", "cluster sizes   [1, 1, 1, 1]");
  }

  @ParameterizedTest
  @CsvSource({
    "--label=z,Cannot find the column z",
    "--label=kind,does not hold numbers",
    "--features=gap,column gap has no value in 1 of the rows",
    "--offset=x,the logistic model takes none",
    "--param=alpha=1,Invalid --param alpha",
    "--param=maxIter=many,Invalid value \"many\" for maxIter"
  })
  void aMistakeIsNamedAndNothingIsSaved(String option, String message) throws IOException {
    Path file = write("label,x,kind,gap\n0,1,a,\n1,2,b,3\n");
    assertThat(Run.here("train", file, option, "--output", folder.resolve("out")).failure())
        .contains(message);
    assertThat(folder.resolve("out")).doesNotExist();
  }

  @ParameterizedTest
  @Tag("full")
  @CsvSource(
      delimiter = '|',
      value = {
        "--model=svc | --features=x | accuracy        1.00000",
        "--model=glm | --offset=o | null deviance   1.00000",
        "--model=pca | --param=k=1 | variance kept   1.00000",
        "--features=x | --param=upperBoundsOnCoefficients=0 | objective       0.693147"
      })
  void eachModelReportsItsFit(String first, String second, String figure) throws IOException {
    Path file = write("label,x,o\n0,1,3\n0,2,3\n1,5,3\n1,6,3\n");
    assertThat(Run.here("train", file, first, second, "--output", folder.resolve("out")).success())
        .contains(figure, "Saved Spark's");
  }

  @Test
  @Tag("full")
  void theBenchmarkAgreesWithMllibOnTheOtherModels() {
    assertThat(
            Run.here(
                    "bench",
                    "ml",
                    "--cases",
                    "svc,huber,bounded,poisson,pca",
                    "--rows",
                    500,
                    "--features",
                    4,
                    "--runs",
                    1)
                .success())
        .contains("poisson, 500 x 4")
        .doesNotContain("TOO MUCH");
  }

  @Test
  void theBenchmarkChecksItsObjectiveAgainstMllibs() {
    assertThat(
            Run.here(
                    "bench", "ml", "--cases", "normal", "--rows", 500, "--features", 4, "--runs", 1)
                .success())
        .contains("MLlib", "pack", "the objectives differ by")
        .doesNotContain("TOO MUCH");
  }

  @Test
  @Tag("full")
  void theBenchmarkTimesSearchesAndFloats() {
    String command =
        "bench ml --cases normal --no-mllib --also search,float32,wide --rows 500 --features 4 --wide-rows 50 --wide-features 4 --runs 1";
    assertThat(Run.here((Object[]) command.split(" ", -1)).success())
        .contains("our search", "logistic in float32", "50 x 4 floats", "kmeans");
  }

  private Path write(String text) throws IOException {
    return Files.writeString(folder.resolve("data"), text);
  }
}
