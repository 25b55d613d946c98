package io.sparknccl.ml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.sparknccl.Phase;
import io.sparknccl.internal.ml.search.ClassMetric;
import io.sparknccl.internal.ml.search.CurveMetric;
import io.sparknccl.internal.ml.search.RegressionMetric;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Logs;
import io.sparknccl.testing.Sessions;
import io.sparknccl.testing.Sources;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.attribute.NominalAttribute;
import org.apache.spark.ml.classification.LinearSVC;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.classification.NaiveBayes;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.evaluation.BinaryClassificationEvaluator;
import org.apache.spark.ml.evaluation.ClusteringEvaluator;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.evaluation.MulticlassClassificationEvaluator;
import org.apache.spark.ml.evaluation.RegressionEvaluator;
import org.apache.spark.ml.feature.StandardScaler;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.GeneralizedLinearRegression;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.tuning.CrossValidatorModel;
import org.apache.spark.ml.tuning.TrainValidationSplitModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The tuners beside Spark's. */
@Contract
class TuningTest {
  private static final List<Map<String, Object>> PENALTIES =
      List.of(Map.of("regParam", 2.0, "elasticNetParam", 0.1), Map.of("regParam", 0.01));

  @TempDir Path folder;

  static IntStream ranks() {
    return Sessions.QUICK ? IntStream.of(3) : IntStream.of(1, 3);
  }

  private static LogisticRegression mllibs() {
    return new LogisticRegression().setMaxIter(4).setWeightCol("weight");
  }

  private static CollectiveLogisticRegression logistic(int ranks) {
    return new CollectiveLogisticRegression()
        .setNumRanks(ranks)
        .setMaxIter(4)
        .setWeightCol("weight");
  }

  @ParameterizedTest
  @MethodSource("ranks")
  void theMetricsAndTheBestModelAreSparks(int ranks) {
    Searches.compare(
        logistic(ranks),
        mllibs(),
        PENALTIES,
        Searches.exactArea(),
        Searches.folded(Data.rows(200, 5, 2, Data.Storage.MIXED)));
  }

  @Tag("full")
  @ParameterizedTest
  @MethodSource("ranks")
  void soAreThoseOfTheOtherModels(int ranks) {
    Dataset<Row> real = Searches.folded(Data.rows(200, 3, 0, Data.Storage.MIXED));
    RegressionEvaluator rmse = new RegressionEvaluator();
    Searches.compare(
        new CollectiveLinearRegression().setNumRanks(ranks).setMaxIter(5),
        new LinearRegression().setMaxIter(5),
        List.of(
            Map.of("regParam", 1.0),
            Map.of(),
            Map.of("solver", "l-bfgs", "weightCol", "weight"),
            Map.of("loss", "huber"),
            Map.of("loss", "huber", "epsilon", 2.0),
            Map.of("solver", "l-bfgs", "fitIntercept", false)),
        rmse,
        real);
    Searches.compare(
        new CollectiveGeneralizedLinearRegression()
            .setNumRanks(ranks)
            .setFamily("poisson")
            .setOffsetCol("importance")
            .setMaxIter(3),
        new GeneralizedLinearRegression()
            .setFamily("poisson")
            .setOffsetCol("importance")
            .setMaxIter(3),
        List.of(Map.of("regParam", 5.0), Map.of()),
        rmse,
        real.withColumn("label", functions.expr("round(abs(label))")));
    Searches.compare(
        new CollectiveLinearSVC().setNumRanks(ranks).setMaxIter(3),
        new LinearSVC().setMaxIter(3),
        List.of(Map.of("regParam", 0.1), Map.of("threshold", 0.4)),
        new MulticlassClassificationEvaluator(),
        Searches.folded(Data.rows(200, 3, 2, Data.Storage.DENSE)));
    Searches.compare(
        logistic(ranks),
        mllibs(),
        PENALTIES,
        new MulticlassClassificationEvaluator().setMetricName("logLoss"),
        Searches.folded(Data.rows(200, 3, 4, Data.Storage.SPARSE)));
  }

  @Tag("full")
  @ParameterizedTest
  @MethodSource("ranks")
  void aFoldMayHaveOneClass(int ranks) {
    Dataset<Row> all = Searches.folded(Data.rows(90, 3, 2, Data.Storage.DENSE));
    Map<Evaluator, Integer> rare =
        Map.of(
            Searches.exactArea(),
            0,
            Searches.exactArea().setMetricName("areaUnderPR"),
            0,
            new MulticlassClassificationEvaluator(),
            1);
    // Fold 0 has every row of one class, so one model is trained on the other class alone, and two
    // are scored on it alone.
    rare.forEach(
        (evaluator, label) ->
            Searches.compare(
                logistic(ranks),
                mllibs(),
                PENALTIES.subList(1, 2),
                evaluator,
                all.withColumn("fold", functions.expr("if(label = " + label + ", 0, fold)"))));
  }

  static Stream<Arguments> evaluators() {
    Stream<Arguments> curves =
        CurveMetric.NAMES.stream()
            .flatMap(
                name ->
                    Stream.of("rawPrediction", "probability", "prediction")
                        .map(
                            column ->
                                Arguments.of(
                                    2,
                                    Searches.exactArea()
                                        .setMetricName(name)
                                        .setRawPredictionCol(column))));
    Stream<Arguments> classes =
        ClassMetric.NAMES.stream()
            .map(
                name ->
                    Arguments.of(
                        3,
                        new MulticlassClassificationEvaluator()
                            .setMetricName(name)
                            .setMetricLabel(1)
                            .setBeta(2)));
    Stream<Arguments> errors =
        RegressionMetric.NAMES.stream()
            .map(name -> Arguments.of(0, new RegressionEvaluator().setMetricName(name)));
    List<Arguments> some =
        List.of(
            Arguments.of(2, Searches.exactArea().setMetricName("areaUnderPR")),
            Arguments.of(0, new RegressionEvaluator().setMetricName("r2").setThroughOrigin(true)),
            Arguments.of(
                2, new MulticlassClassificationEvaluator().setMetricName("logLoss").setEps(0.2)));
    return Sessions.QUICK
        ? some.stream().limit(1)
        : Stream.of(some.stream(), curves, classes, errors).flatMap(all -> all);
  }

  /** The features take few values, so that many scores tie. */
  @ParameterizedTest(name = "{1}")
  @MethodSource("evaluators")
  void eachMetricIsTheEvaluatorsOwn(int classes, Evaluator evaluator) {
    Dataset<Row> data =
        Searches.folded(
            Data.change(
                Data.rows(400, 2, classes, Data.Storage.DENSE),
                x -> Arrays.stream(x).map(Math::rint).toArray()));
    Estimator<?> estimator =
        classes == 0
            ? new CollectiveLinearRegression().setNumRanks(3)
            : logistic(3)
                .setThresholds(
                    classes == 2 ? new double[] {0.3, 0.7} : new double[] {0.2, 0.3, 0.5});
    Fits.with(evaluator, Map.of("weightCol", "importance"));
    CollectiveCrossValidator tuner =
        Searches.ours(estimator, PENALTIES.subList(1, 2), evaluator).setCollectSubModels(true);
    Model<?> model = Searches.run(tuner, data).subModels()[1][0];
    assertThat(tuner.lastFoldMetrics()[1][0])
        .isCloseTo(evaluator.evaluate(model.transform(data.where("fold = 1"))), within(1e-10));
  }

  @ParameterizedTest
  @ValueSource(strings = {"rdd", "local", "parquet"})
  @Tag("full")
  void aDrawnSplitIsRepeatableAndItsModelsAreMllibs(String source) {
    List<Row> rows = Data.rows(300, 3, 2, Data.Storage.MIXED);
    Dataset<Row> data =
        switch (source) {
          case "rdd" -> Data.frame(rows, 4);
          case "local" -> Sessions.contract().createDataFrame(rows, Data.SCHEMA);
          default -> Sources.parquet(Data.frame(rows, 4), folder);
        };
    Estimator<?> estimator = logistic(3);
    CollectiveTrainValidationSplit tuner =
        new CollectiveTrainValidationSplit()
            .setEstimator(estimator)
            .setEstimatorParamMaps(Searches.grid(estimator, PENALTIES))
            .setEvaluator(Searches.exactArea())
            .setTrainRatio(0.7)
            .setSeed(5)
            .setCollectSubModels(true);
    TrainValidationSplitModel found = tuner.fit(data);
    assertThat(tuner.lastMetrics().orElseThrow().source())
        .isEqualTo(source.equals("parquet") ? Sources.PARQUET : "rows");
    // The manual gives this expression.
    Dataset<Row> drawn =
        data.withColumn(
            "trains",
            functions.expr(
                "pmod(xxhash64(5L, monotonically_increasing_id()), 1000000000) < 0.7e9"));
    assertThat(drawn.where("trains").count()).isBetween(180L, 240L);
    for (int i = 0; i < PENALTIES.size(); i++) {
      LogisticRegressionModel expected =
          Fits.with(mllibs(), PENALTIES.get(i)).fit(drawn.where("trains"));
      Fits.assertClose(Fits.all(found.subModels()[i]), Fits.all(expected), 1e-8);
      assertThat(found.validationMetrics()[i])
          .isCloseTo(
              Searches.exactArea().evaluate(expected.transform(drawn.where("not trains"))),
              within(1e-10));
      assertThat(((LogisticRegressionModel) found.subModels()[i]).summary().accuracy())
          .isCloseTo(expected.summary().accuracy(), within(1e-10));
    }
    assertThat(tuner.fit(data).validationMetrics())
        .containsExactly(found.validationMetrics(), within(1e-12));
    assertThat(tuner.setSeed(6).fit(data).validationMetrics()[1])
        .isNotCloseTo(found.validationMetrics()[1], within(1e-6));
  }

  @Test
  @Tag("full")
  void theEarlierStagesOfAPipelineSeeOnlyTheTrainingRows() {
    Dataset<Row> data = Searches.folded(Data.rows(200, 3, 2, Data.Storage.DENSE));
    StandardScaler scaler = new StandardScaler().setInputCol("features").setOutputCol("scaled");
    CollectiveLogisticRegression last =
        logistic(2).setFeaturesCol("scaled").setStandardization(false).setFitIntercept(false);
    Pipeline pipeline = new Pipeline().setStages(new PipelineStage[] {scaler, last});
    ParamMap[] grid = {
      new ParamMap().put(last.regParam(), (Object) 1.0),
      new ParamMap().put(scaler.withMean(), (Object) true),
      new ParamMap()
    };
    CrossValidatorModel actual =
        Searches.run(
            Searches.ours(pipeline, grid, Searches.exactArea()).setCollectSubModels(true), data);
    CrossValidatorModel expected =
        Searches.sparks(pipeline, grid, Searches.exactArea()).setCollectSubModels(true).fit(data);
    assertThat(actual.avgMetrics()).containsExactly(expected.avgMetrics(), within(1e-9));
    for (Function<CrossValidatorModel, Model<?>> pick :
        List.<Function<CrossValidatorModel, Model<?>>>of(
            CrossValidatorModel::bestModel, model -> model.subModels()[2][1])) {
      Fits.assertClose(
          Fits.all((Model<?>) ((PipelineModel) pick.apply(actual)).stages()[1]),
          Fits.all((Model<?>) ((PipelineModel) pick.apply(expected)).stages()[1]),
          1e-8);
    }
  }

  /** A copy keeps its uid, so a setting of the last stage is also one of the first. */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  @Tag("full")
  void anEarlierStageMayBeACopyOfTheLast(boolean nested) {
    Dataset<Row> data = Searches.folded(Data.rows(200, 3, 2, Data.Storage.DENSE));
    CollectiveLogisticRegression last = logistic(2).setFeaturesCol("scores");
    PipelineStage first =
        last.copy(
            new ParamMap()
                .put(last.featuresCol(), "features")
                .put(last.rawPredictionCol(), "scores")
                .put(last.probabilityCol(), "")
                .put(last.predictionCol(), ""));
    Pipeline pipeline =
        new Pipeline()
            .setStages(
                new PipelineStage[] {
                  nested ? new Pipeline().setStages(new PipelineStage[] {first}) : first, last
                });
    ParamMap[] grid = {
      new ParamMap().put(last.regParam(), (Object) 5.0).put(last.elasticNetParam(), (Object) 1.0),
      new ParamMap().put(last.regParam(), (Object) 0.01)
    };
    CrossValidatorModel actual =
        Searches.run(Searches.ours(pipeline, grid, Searches.exactArea()), data);
    CrossValidatorModel expected = Searches.sparks(pipeline, grid, Searches.exactArea()).fit(data);
    assertThat(actual.avgMetrics()).containsExactly(expected.avgMetrics(), within(1e-9));
  }

  @Test
  @Tag("full")
  void aSettingReachesTheBestModelOfAnEarlierTuner() {
    Dataset<Row> data = Searches.folded(Data.rows(200, 3, 2, Data.Storage.DENSE));
    CollectiveLogisticRegression last = logistic(2).setFeaturesCol("guesses");
    LogisticRegressionModel first =
        last.fit(
            data,
            new ParamMap()
                .put(last.featuresCol(), "features")
                .put(last.rawPredictionCol(), "")
                .put(last.probabilityCol(), "")
                .put(last.predictionCol(), "guess"));
    PipelineStage[] stages = {
      new CrossValidatorModel("earlier", first, new double[0]),
      new VectorAssembler().setInputCols(new String[] {"guess"}).setOutputCol("guesses"),
      last
    };
    Pipeline pipeline = new Pipeline().setStages(stages);
    ParamMap[] grid =
        Searches.grid(last, List.of(Map.of("threshold", 0.9), Map.of("threshold", 0.5)));
    CrossValidatorModel actual =
        Searches.run(Searches.ours(pipeline, grid, Searches.exactArea()), data);
    CrossValidatorModel expected = Searches.sparks(pipeline, grid, Searches.exactArea()).fit(data);
    assertThat(actual.avgMetrics()).containsExactly(expected.avgMetrics(), within(1e-9));
  }

  /** One fit moves far columns to their means, which must not change another's model. */
  @Test
  @Tag("full")
  void farColumnsGiveTheModelsOfSingleFits() {
    List<Row> rows =
        Data.relabel(
            Data.change(
                Data.rows(200, 3, 0, Data.Storage.DENSE),
                x -> new double[] {x[0] + 1e9, x[1], x[2] - 3e4}),
            y -> y + 1e7);
    Dataset<Row> data = Searches.folded(rows);
    CollectiveLinearRegression estimator =
        new CollectiveLinearRegression().setNumRanks(2).setMaxIter(200).setTol(1e-14);
    List<Map<String, Object>> settings =
        List.of(
            Map.of("solver", "l-bfgs", "fitIntercept", false, "maxIter", 1),
            Map.of(),
            Map.of("solver", "l-bfgs"),
            Map.of("loss", "huber"));
    CollectiveCrossValidator tuner =
        Searches.ours(estimator, settings, new RegressionEvaluator()).setCollectSubModels(true);
    CrossValidatorModel found = Searches.run(tuner, data);
    for (int i = 0; i < settings.size(); i++) {
      LinearRegressionModel alone =
          estimator.fit(data.where("fold <> 2"), tuner.getEstimatorParamMaps()[i]);
      // Huber's fit stops at a gradient of 1e-5, from a start that depends on the shift.
      Fits.assertClose(
          Fits.slopes(found.subModels()[2][i]), Fits.slopes(alone), i == 3 ? 1e-3 : 1e-6);
      assertThat(tuner.lastFoldMetrics()[2][i])
          .isCloseTo(
              new RegressionEvaluator().evaluate(alone.transform(data.where("fold = 2"))),
              withinPercentage(0.01));
    }
  }

  @Test
  void severalMapsShareAnUploadAndGiveTheModelsOfSingleFits() {
    Dataset<Row> data = Data.frame(Data.rows(200, 3, 2, Data.Storage.DENSE), 2);
    CollectiveLogisticRegression estimator = logistic(1).setTol(0);
    ParamMap[] maps =
        Searches.grid(
            estimator,
            List.of(Map.of("regParam", 0.1), Map.of("maxIter", 2), Map.of("regParam", 0.5)));
    scala.collection.Iterator<LogisticRegressionModel> models =
        estimator.fit(data, ScalaBridge.list(List.of(maps))).iterator();
    long together = estimator.lastMetrics().orElseThrow().ranks().get(0).count(Phase.COMPUTE);
    long apart = 0;
    for (ParamMap map : maps) {
      CollectiveLogisticRegression single = estimator.copy(map);
      LogisticRegressionModel model = models.next();
      Fits.assertClose(Fits.all(model), Fits.all(single.fit(data)), 1e-10);
      assertThat(model.getRegParam()).isEqualTo(single.getRegParam());
      apart += single.lastMetrics().orElseThrow().ranks().get(0).count(Phase.COMPUTE);
    }
    assertThat(together).as("passes").isLessThan(apart / 2);
  }

  @Test
  @Tag("full")
  void clusteringsOnOneUploadAreThoseOfSingleFits() {
    Dataset<Row> data =
        Data.frame(
            Data.change(
                Data.rows(200, 3, 2, Data.Storage.DENSE),
                x -> new double[] {x[0] + 1e6, x[1], x[2]}),
            2);
    CollectiveKMeans estimator = new CollectiveKMeans().setNumRanks(2);
    ParamMap[] maps =
        Searches.grid(
            estimator,
            List.of(
                Map.of("k", 3),
                Map.of("distanceMeasure", "cosine"),
                Map.of("k", 4),
                Map.of("distanceMeasure", "cosine", "k", 3)));
    scala.collection.Iterator<KMeansModel> models =
        estimator.fit(data, ScalaBridge.list(List.of(maps))).iterator();
    for (ParamMap map : maps) {
      Function<KMeansModel, double[]> centres =
          model ->
              Arrays.stream(model.clusterCenters())
                  .flatMapToDouble(centre -> Arrays.stream(centre.toArray()))
                  .toArray();
      assertThat(centres.apply(models.next()))
          .containsExactly(centres.apply(estimator.fit(data, map)), within(1e-8));
    }
  }

  @Test
  @Tag("full")
  void sparkRunsAnyOtherSearchAndOneLineSaysWhy() {
    Dataset<Row> data = Searches.folded(Data.rows(60, 3, 2, Data.Storage.DENSE));
    Map<String, CollectiveCrossValidator> tuners =
        Map.of(
            "NaiveBayes is not one of",
                Searches.ours(
                    new NaiveBayes().setModelType("gaussian"),
                    List.of(Map.of()),
                    Searches.exactArea()),
            "this is ClusteringEvaluator",
                Searches.ours(
                    new CollectiveKMeans().setNumRanks(1),
                    List.of(Map.of()),
                    new ClusteringEvaluator()),
            "from the label",
                Searches.ours(
                    logistic(1),
                    List.of(Map.of()),
                    Searches.exactArea().setLabelCol("importance")));
    tuners.forEach(
        (reason, tuner) -> {
          assertThat(Logs.warningsOf(() -> assertThat(tuner.fit(data).avgMetrics()).hasSize(1)))
              .filteredOn(line -> line.contains("own tuner"))
              .singleElement()
              .asString()
              .contains(reason);
          assertThat(tuner.lastMetrics()).isEmpty();
        });
  }

  @Test
  void aFailureNamesTheSettingOrTheFold() {
    Dataset<Row> data = Searches.folded(Data.rows(60, 3, 3, Data.Storage.DENSE));
    CollectiveCrossValidator tuner =
        Searches.ours(
            logistic(2),
            List.of(Map.of("regParam", 0.1), Map.of("family", "binomial", "regParam", 0.5)),
            new MulticlassClassificationEvaluator());
    assertThatIllegalArgumentException()
        .isThrownBy(() -> tuner.fit(data))
        .withMessageContainingAll("binomial family", "with family = binomial, regParam = 0.5");
    CollectiveCrossValidator plain =
        Searches.ours(logistic(2), PENALTIES, new MulticlassClassificationEvaluator());
    assertThatIllegalArgumentException()
        .isThrownBy(() -> plain.fit(data.withColumn("fold", functions.expr("fold + 1"))))
        .withMessageContainingAll("fold 3", "`fold`", "[0, 3)");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> plain.fit(data.where("fold < 2")))
        .withMessageContaining("validation data at fold 2 is empty");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> plain.setEvaluator(Searches.exactArea()).fit(data))
        .withMessageContaining("3 classes");
  }

  @Test
  @Tag("full")
  void aSettingThatFailsBeforeItIsTrainedIsNamed() {
    Dataset<Row> data =
        Searches.folded(Data.relabel(Data.rows(60, 3, 0, Data.Storage.DENSE), y -> y > 5 ? 1 : 0));
    CollectiveGeneralizedLinearRegression estimator =
        new CollectiveGeneralizedLinearRegression().setNumRanks(1);
    Map.<String, Map<String, Object>>of(
            "with family = gamma.",
            Map.of("family", "gamma"),
            "with family = gamma, link = logit.",
            Map.of("family", "gamma", "link", "logit"))
        .forEach(
            (name, bad) -> {
              CollectiveCrossValidator tuner =
                  Searches.ours(estimator, List.of(Map.of(), bad), new RegressionEvaluator());
              assertThatIllegalArgumentException()
                  .isThrownBy(() -> tuner.fit(data))
                  .withMessageEndingWith(name);
              assertThatIllegalArgumentException()
                  .isThrownBy(
                      () ->
                          estimator.fit(
                              data, ScalaBridge.list(List.of(tuner.getEstimatorParamMaps()))))
                  .withMessageEndingWith(name);
            });
  }

  /** The stray label has no training weight, and the evaluator gives class 1 none. */
  @ParameterizedTest
  @CsvSource({
    "accuracy,0",
    "precisionByLabel,1",
    "falsePositiveRateByLabel,1",
    "recallByLabel,2e9"
  })
  @Tag("full")
  void classesWithoutWeightScoreAsInSpark(String metric, double label) {
    List<Row> rows = new ArrayList<>(Data.rows(90, 2, 3, Data.Storage.DENSE));
    IntStream.range(0, 14)
        .forEach(i -> rows.add(RowFactory.create(i < 7 ? 2e9 : 1e9, Vectors.dense(1, 0), 0.0)));
    Dataset<Row> data =
        Searches.folded(rows).withColumn("importance", functions.expr("if(label = 1, 0, 1)"));
    MulticlassClassificationEvaluator evaluator =
        new MulticlassClassificationEvaluator()
            .setMetricName(metric)
            .setMetricLabel(label)
            .setWeightCol("importance");
    CollectiveCrossValidator tuner =
        Searches.ours(logistic(3), List.of(Map.of()), evaluator).setCollectSubModels(true);
    Model<?> model = Searches.run(tuner, data).subModels()[1][0];
    assertThat(tuner.lastFoldMetrics()[1][0])
        .isCloseTo(evaluator.evaluate(model.transform(data.where("fold = 1"))), within(1e-10));
  }

  @Test
  @Tag("full")
  void aModelMayPredictADeclaredClassThatNoRowHas() {
    Dataset<Row> data =
        Searches.folded(Data.rows(90, 2, 2, Data.Storage.DENSE))
            .withMetadata("label", NominalAttribute.defaultAttr().withNumValues(6).toMetadata());
    MulticlassClassificationEvaluator evaluator = new MulticlassClassificationEvaluator();
    Estimator<?> estimator =
        logistic(3).setFitIntercept(false).setThresholds(new double[] {1, 1, 1, 1, 1, 0.2});
    CollectiveCrossValidator tuner =
        Searches.ours(estimator, List.of(Map.of()), evaluator).setCollectSubModels(true);
    Dataset<Row> predicted =
        Searches.run(tuner, data).subModels()[1][0].transform(data.where("fold = 1"));
    assertThat(predicted.where("prediction = 5").count()).isPositive();
    assertThat(tuner.lastFoldMetrics()[1][0])
        .isPositive()
        .isCloseTo(evaluator.evaluate(predicted), within(1e-10));
  }

  @Test
  @Tag("full")
  void aTunerAndItsModelAreSavedAndLoaded() throws IOException {
    CollectiveCrossValidator tuner =
        Searches.ours(logistic(1), PENALTIES, Searches.exactArea()).setSeed(9);
    tuner.save(folder + "/tuner");
    CollectiveCrossValidator loaded = CollectiveCrossValidator.load(folder + "/tuner");
    assertThat(List.of(loaded.uid(), loaded.getSeed(), loaded.getFoldCol()))
        .containsExactly(tuner.uid(), 9L, "fold");
    CrossValidatorModel model =
        Searches.run(loaded, Searches.folded(Data.rows(60, 3, 2, Data.Storage.DENSE)));
    model.save(folder + "/model");
    assertThat(CrossValidatorModel.load(folder + "/model").avgMetrics())
        .containsExactly(model.avgMetrics());
  }

  @Test
  @Tag("full")
  void anOffsetInOneFoldCostsTheOthersNoDigits() {
    List<Row> near = Data.rows(100, 2, 0, Data.Storage.DENSE);
    Dataset<Row> first = Data.frame(near, 1).withColumn("fold", functions.lit(0));
    Dataset<Row> second =
        Data.frame(Data.change(near, x -> new double[] {x[0] + 1e15, x[1]}), 1)
            .withColumn("fold", functions.lit(1));
    CollectiveLinearRegression estimator = new CollectiveLinearRegression().setNumRanks(2);
    Model<?>[][] found =
        Searches.run(
                Searches.ours(estimator, List.of(Map.of()), new RegressionEvaluator())
                    .setNumFolds(2)
                    .setCollectSubModels(true),
                first.union(second))
            .subModels();
    Fits.assertClose(Fits.slopes(found[1][0]), Fits.slopes(estimator.fit(first)), 1e-10);
    Fits.assertClose(Fits.slopes(found[0][0]), Fits.slopes(estimator.fit(second)), 1e-10);
  }

  @Test
  @Tag("full")
  void rowsWithoutWeightDoNotCountInAMetric() {
    List<Row> rows = new ArrayList<>(Data.rows(60, 2, 0, Data.Storage.DENSE));
    CollectiveCrossValidator tuner =
        Searches.ours(
            new CollectiveLinearRegression()
                .setNumRanks(2)
                .setWeightCol("weight")
                .setSolver("l-bfgs"),
            List.of(Map.of()),
            new RegressionEvaluator().setWeightCol("weight"));
    double[] expected = Searches.run(tuner, Searches.folded(rows)).avgMetrics();
    rows.add(RowFactory.create(1.0, Vectors.dense(1e200, 0), 0.0));
    assertThat(tuner.fit(Searches.folded(rows)).avgMetrics())
        .containsExactly(expected, within(1e-6));
    assertThatIllegalArgumentException()
        .isThrownBy(
            () ->
                tuner.fit(
                    Searches.folded(rows)
                        .withColumn("weight", functions.expr("if(fold = 1, 0, weight)"))))
        .withMessageContainingAll("fold 1", "no weight");
  }

  @ParameterizedTest
  @ValueSource(strings = {"areaUnderROC", "areaUnderPR"})
  @Tag("full")
  void theSmallestWeightsGiveTheAreaOfEqualOnes(String metric) {
    Dataset<Row> data =
        Searches.folded(Data.rows(120, 2, 2, Data.Storage.DENSE))
            .withColumn("least", functions.lit(Double.MIN_VALUE));
    BinaryClassificationEvaluator area = Searches.exactArea().setMetricName(metric);
    CollectiveCrossValidator tuner = Searches.ours(logistic(3), PENALTIES.subList(1, 2), area);
    double[] expected = Searches.run(tuner, data).avgMetrics();
    area.setWeightCol("least");
    assertThat(Searches.run(tuner, data).avgMetrics()).containsExactly(expected, within(1e-12));
  }
}
