import io
import time

import numpy as np
import pytest
from pyspark.ml import Pipeline, classification, tuning
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import (
    Imputer,
    RFormula,
    SQLTransformer,
    StandardScaler,
    TargetEncoder,
    VectorAssembler,
)
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions

from spark_nccl import _progress, ml


@pytest.fixture(scope="module")
def data(spark):
    random = np.random.default_rng(1)
    points = random.normal(size=(120, 3))
    rows = [
        (float(x[0] + x[1] + random.normal() > 0), Vectors.dense(x), i % 3)
        for i, x in enumerate(points)
    ]
    frame = spark.createDataFrame(rows, ["label", "features", "number"])
    return frame.withColumn("fold", frame.number.cast("int")).coalesce(2).cache()


def search(tuner, estimator, last=None, **options):
    last = last or estimator
    grid = [{last.regParam: 0.3, last.elasticNetParam: 0.8}, {last.regParam: 0.01}]
    evaluator = BinaryClassificationEvaluator(numBins=0)
    return tuner(estimator=estimator, estimatorParamMaps=grid, evaluator=evaluator, **options)


def test_cross_validation_gives_pysparks_result(data):
    estimator = ml.LogisticRegression(maxIter=3, numRanks=2)
    tuner = search(ml.CrossValidator, estimator, foldCol="fold", collectSubModels=True)
    model = tuner.fit(data)
    assert len(tuner.lastMetrics().ranks) == 2
    # PySpark's tuner calls fitMultiple.
    expected = search(tuning.CrossValidator, estimator, foldCol="fold").fit(data)
    assert estimator.lastMetrics() is not None
    assert type(model) is tuning.CrossValidatorModel
    np.testing.assert_allclose(model.avgMetrics, expected.avgMetrics)
    np.testing.assert_allclose(model.stdMetrics, expected.stdMetrics)
    np.testing.assert_allclose(model.bestModel.coefficients, expected.bestModel.coefficients)
    assert model.bestModel.getRegParam() == expected.bestModel.getRegParam()
    assert [each.getRegParam() for each in model.subModels[2]] == [0.3, 0.01]


@pytest.mark.full
def test_a_split_of_a_pipeline_is_saved_and_loaded(data, tmp_path):
    last = ml.LogisticRegression(maxIter=3, featuresCol="scaled", precision="float32")
    pipeline = Pipeline(stages=[StandardScaler(inputCol="features", outputCol="scaled"), last])
    search(ml.TrainValidationSplit, pipeline, last, seed=3).save(str(tmp_path / "tuner"))
    tuner = ml.TrainValidationSplit.load(str(tmp_path / "tuner"))
    assert (type(tuner), tuner.getSeed()) == (ml.TrainValidationSplit, 3)
    model = tuner.fit(data)
    assert tuner.lastMetrics() is not None
    model.save(str(tmp_path / "model"))
    loaded = tuning.TrainValidationSplitModel.load(str(tmp_path / "model"))
    assert loaded.validationMetrics == model.validationMetrics
    assert loaded.transform(data).where("label = prediction").count() > 70


@pytest.mark.full
def test_pyspark_runs_other_searches(data):
    class Halved(BinaryClassificationEvaluator):
        def _evaluate(self, dataset):
            return super()._evaluate(dataset) / 2

    mllibs = search(ml.TrainValidationSplit, classification.LogisticRegression(maxIter=2))
    halved = search(ml.TrainValidationSplit, ml.LogisticRegression(maxIter=2))
    assert max(mllibs.fit(data).validationMetrics) > 0.5
    assert max(halved.setEvaluator(Halved()).fit(data).validationMetrics) <= 0.5
    assert (mllibs.lastMetrics(), halved.lastMetrics()) == (None, None)


@pytest.mark.full
def test_a_subclass_keeps_its_own_folds(data):
    def _kFold(self, rows):
        return [(rows.where("number > 0"), rows.where("number = 0"))] * self.getNumFolds()

    ours, sparks = (
        search(type("Grouped", (base,), {"_kFold": _kFold}), ml.LogisticRegression(maxIter=2))
        for base in (ml.CrossValidator, tuning.CrossValidator)
    )
    np.testing.assert_allclose(ours.fit(data).avgMetrics, sparks.fit(data).avgMetrics)


@pytest.mark.full
def test_a_grid_may_choose_among_stages(data):
    pipeline = Pipeline(stages=[])
    choices = [ml.LogisticRegression(maxIter=2), classification.LinearSVC(maxIter=2)]
    options = {
        "estimator": pipeline,
        "estimatorParamMaps": [{pipeline.stages: [each]} for each in choices],
        "evaluator": BinaryClassificationEvaluator(),
        "seed": 1,
    }
    expected = tuning.TrainValidationSplit(**options).fit(data).validationMetrics
    found = ml.TrainValidationSplit(**options).fit(data).validationMetrics
    np.testing.assert_allclose(found, expected)


@pytest.mark.full
@pytest.mark.parametrize("kind", ["nested", "absent stage", "classifier in the grid"])
def test_searches_that_pyspark_fits_but_cannot_save(data, kind):
    last = ml.LogisticRegression(maxIter=2)
    rest = classification.OneVsRest()
    estimator, setting = {
        "nested": (search(tuning.TrainValidationSplit, last, seed=2), {}),
        "absent stage": (Pipeline(stages=[last]), {StandardScaler().withMean: True}),
        "classifier in the grid": (rest, {rest.classifier: last}),
    }[kind]
    options = {"evaluator": BinaryClassificationEvaluator(numBins=0), "foldCol": "fold"}
    ours, sparks = (
        tuner(estimator=estimator, estimatorParamMaps=[setting], seed=2**63, **options)
        for tuner in (ml.CrossValidator, tuning.CrossValidator)
    )
    np.testing.assert_allclose(ours.fit(data).avgMetrics, sparks.fit(data).avgMetrics)
    assert (ours.lastMetrics() is not None) == (kind == "absent stage")


@pytest.mark.full
@pytest.mark.parametrize(
    "kind",
    [
        "imputer in place",
        "formula after an imputer",
        "encoder in place",
        "no stages",
        "no setting",
        "string",
        "string collate UTF8_LCASE",
    ],
)
def test_searches_that_only_pyspark_allows(data, kind):
    data = data.withColumn("gappy", functions.expr("double(nullif(number, 0))"))
    inner = Pipeline(stages=[StandardScaler(inputCol="features", outputCol="scaled")])
    stages, setting = [inner], {}
    if kind == "imputer in place":
        stages = [
            Imputer(inputCol="gappy", outputCol="gappy"),
            SQLTransformer(statement="SELECT *, gappy + 1 more FROM __THIS__"),
        ]
    elif kind == "formula after an imputer":
        data = data.drop("features")
        stages = [
            Pipeline(
                stages=[
                    Imputer(inputCols=["gappy"], outputCols=["gappy"]),
                    RFormula(formula="label ~ gappy"),
                ]
            )
        ]
    elif kind == "encoder in place":
        data = data.drop("features").withColumn(
            "kind", functions.expr("double(pmod(hash(number), 3))")
        )
        encoder = TargetEncoder(inputCol="kind", outputCol="other", handleInvalid="keep")
        stages = [encoder, VectorAssembler(inputCols=["kind"], outputCol="features")]
        setting = {encoder.outputCol: "kind"}
    elif kind == "no stages":
        setting = {inner.stages: []}
    elif kind == "no setting":
        setting = None
    else:
        data = data.withColumn("fold", data.fold.cast(kind))
    pipeline = Pipeline(stages=[*stages, ml.LogisticRegression(maxIter=2)])
    options = {"evaluator": BinaryClassificationEvaluator(numBins=0), "foldCol": "fold"}
    ours, sparks = (
        tuner(estimator=pipeline, estimatorParamMaps=[setting], **options)
        for tuner in (ml.CrossValidator, tuning.CrossValidator)
    )
    np.testing.assert_allclose(ours.fit(data).avgMetrics, sparks.fit(data).avgMetrics)
    assert (ours.lastMetrics() is not None) == (kind == "no setting")


@pytest.mark.full
def test_none_is_no_fold_column_and_a_new_seed_each_time(data):
    estimator = ml.LogisticRegression(maxIter=2)
    tuner = search(ml.CrossValidator, estimator, seed=None, foldCol=None, collectSubModels=None)
    assert len({tuple(tuner.fit(data).stdMetrics) for _ in range(3)}) > 1
    assert tuner.lastMetrics() is not None


@pytest.mark.full
def test_mistakes_in_a_grid_are_named(data):
    estimator = ml.LogisticRegression()
    tuner = search(ml.CrossValidator, estimator)
    for setting, name in ({estimator.maxIter: 2.5}, "maxIter"), ({"regParam": 1}, "regParam"):
        with pytest.raises(TypeError, match=name):
            tuner.setEstimatorParamMaps([setting]).fit(data)
    with pytest.raises(TypeError):
        search(ml.CrossValidator, estimator, numFolds=None).fit(data)


@pytest.mark.full
def test_ints_serve_as_floats_and_longs_as_folds(data):
    estimator = ml.LogisticRegression(maxIter=2, numRanks=1)
    whole, real = ([{estimator.regParam: value}] for value in (1, 1.0))
    (model,) = estimator.fit(data, whole)
    np.testing.assert_allclose(model.coefficients, estimator.fit(data, real[0]).coefficients)
    tuner = search(ml.CrossValidator, estimator)
    expected = tuner.setEstimatorParamMaps(real).setFoldCol("fold").fit(data).avgMetrics
    found = tuner.setEstimatorParamMaps(whole).setFoldCol("number").fit(data).avgMetrics
    assert tuner.lastMetrics() is not None
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_drawn_only_on_a_terminal(monkeypatch, terminal):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", screen)
    with _progress.shown(lambda: "half"):
        time.sleep(0.8)
    assert screen.getvalue() == ("half\r    \r" if terminal else "")
