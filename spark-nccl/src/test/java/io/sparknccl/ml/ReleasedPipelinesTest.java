package io.sparknccl.ml;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Rows;
import java.io.IOException;
import java.net.URI;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Release 0.1.0 saved these stages from Java on Spark 3.5.10, and from Python on 4.1.2. */
@Contract
class ReleasedPipelinesTest {
  private final PipelineStage[] stages = {
    new CollectiveKMeans()
        .setK(3)
        .setSeed(11)
        .setInitMode("random")
        .setMaxIter(4)
        .setPredictionCol("cluster")
        .setNumRanks(2),
    new CollectiveLinearRegression()
        .setSolver("l-bfgs")
        .setRegParam(0.1)
        .setElasticNetParam(0.5)
        .setFitIntercept(false)
        .setMaxIter(5)
        .setPredictionCol("line")
        .setNumRanks(1)
        .setBackend("tcp"),
    new CollectiveLogisticRegression()
        .setFamily("multinomial")
        .setRegParam(0.25)
        .setStandardization(false)
        .setThresholds(new double[] {0.4, 0.6})
        .setWeightCol("weight")
        .setMaxIter(6)
        .setNumRanks(2)
  };

  @ParameterizedTest
  @ValueSource(strings = {"java", "python"})
  void aPipelineLoadsWithItsParametersAndRefits(String language, @TempDir Path folder)
      throws Exception {
    Dataset<Row> data = Data.frame(Data.rows(200, 5, 2, Data.Storage.DENSE), 2);
    Path saved = folder.resolve("pipeline");
    extract("/saved/1/pipeline-" + language, saved);
    Pipeline loaded = Pipeline.load(saved.toString());
    assertThat(describe(loaded.getStages())).isEqualTo(describe(stages));
    Dataset<Row> predictions = loaded.fit(data).transform(data);
    assertThat(predictions.select("cluster", "line", "prediction").collectAsList()).hasSize(200);
    assertThat(Rows.of(predictions.select("cluster").distinct())).hasSize(3);
    assertThat(Rows.of(predictions.select("prediction").distinct())).hasSize(2);
  }

  /** Each stage's class, and the parameters that are set. */
  private static List<String> describe(PipelineStage[] stages) {
    return Arrays.stream(stages)
        .flatMap(
            stage ->
                Arrays.stream(stage.params())
                    .filter(stage::isSet)
                    .map(
                        param ->
                            Arrays.deepToString(
                                new Object[] {
                                  stage.getClass(), param.name(), stage.getOrDefault(param)
                                })))
        .toList();
  }

  @SuppressWarnings("try") // A jar's paths work only while its file system is open.
  private static void extract(String resource, Path target) throws Exception {
    URI uri = ReleasedPipelinesTest.class.getResource(resource).toURI();
    try (FileSystem unused =
        uri.getScheme().equals("jar") ? FileSystems.newFileSystem(uri, Map.of()) : null) {
      copy(Path.of(uri), target);
    }
  }

  private static void copy(Path source, Path target) throws IOException {
    try (Stream<Path> files = Files.walk(source)) {
      for (Path file : files.toList()) {
        Files.copy(file, target.resolve(source.relativize(file).toString()));
      }
    }
  }
}
