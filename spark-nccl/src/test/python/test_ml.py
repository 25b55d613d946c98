import inspect

import numpy as np
import pytest
from pyspark.errors import IllegalArgumentException
from pyspark.ml import Pipeline, classification, clustering, feature, regression
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import StandardScaler
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from sklearn.datasets import load_breast_cancer

from spark_nccl import ml
from spark_nccl.ml import (
    PCA,
    GeneralizedLinearRegression,
    KMeans,
    LinearRegression,
    LinearSVC,
    LogisticRegression,
)

# The tuners have PySpark's own constructors.
ESTIMATORS = sorted(set(ml.__all__) - {"CrossValidator", "TrainValidationSplit"})


@pytest.fixture(scope="module")
def cancer(spark):
    features, labels = load_breast_cancer(return_X_y=True)
    rows = [(float(y), Vectors.dense(x)) for x, y in zip(features, labels, strict=True)]
    return spark.createDataFrame(rows, ["label", "features"]).cache()


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (LogisticRegression, classification.LogisticRegression),
        (LinearRegression, regression.LinearRegression),
    ],
)
def test_models_are_pysparks_own(cancer, ours, theirs):
    estimator = ours(numRanks=2, regParam=0.1, tol=1e-12)
    model = estimator.fit(cancer)
    expected = theirs(regParam=0.1, tol=1e-12).fit(cancer)
    assert type(model) is type(expected)
    np.testing.assert_allclose(model.coefficients, expected.coefficients, rtol=1e-4)
    assert model.summary.objectiveHistory[-1] == pytest.approx(
        expected.summary.objectiveHistory[-1], rel=1e-8
    )
    assert len(estimator.lastMetrics().ranks) == 2


def test_an_estimator_and_a_pipeline_are_saved_and_loaded(cancer, tmp_path):
    KMeans(k=3).setNumRanks(2).setBackend("tcp").save(str(tmp_path / "alone"))
    loaded = KMeans.load(str(tmp_path / "alone"))
    assert (type(loaded), loaded.getK(), loaded.getNumRanks()) == (KMeans, 3, 2)
    scaler = StandardScaler(inputCol="features", outputCol="scaled")
    Pipeline(stages=[scaler, loaded.setParams(featuresCol="scaled")]).save(str(tmp_path / "line"))
    pipeline = Pipeline.load(str(tmp_path / "line"))
    assert pipeline.getStages()[1].getBackend() == "tcp"
    model = pipeline.fit(cancer)
    assert type(model.stages[1]) is clustering.KMeansModel
    assert model.transform(cancer).select("prediction").distinct().count() == 3


def test_a_saved_cross_validator_runs_in_parallel(cancer, tmp_path):
    estimator = LogisticRegression(numRanks=2, elasticNetParam=1.0, maxIter=20)
    CrossValidator(
        estimator=estimator,
        estimatorParamMaps=ParamGridBuilder().addGrid(estimator.regParam, [10.0, 0.01]).build(),
        evaluator=BinaryClassificationEvaluator(),
        numFolds=2,
        parallelism=2,
    ).save(str(tmp_path / "validator"))
    validator = CrossValidator.load(str(tmp_path / "validator"))
    assert type(validator.getEstimator()) is LogisticRegression
    model = validator.fit(cancer)
    assert model.bestModel.getRegParam() == 0.01
    assert model.avgMetrics[0] == 0.5 < 0.95 < model.avgMetrics[1]


def test_the_other_models_are_pysparks_own(cancer):
    pca = PCA(k=2, inputCol="features", outputCol="reduced", numRanks=2).fit(cancer)
    assert type(pca) is feature.PCAModel
    assert pca.explainedVariance[0] == pytest.approx(0.982, abs=1e-3)
    reduced = pca.transform(cancer)
    svc = LinearSVC(featuresCol="reduced", maxIter=10).fit(reduced)
    assert type(svc) is classification.LinearSVCModel
    assert len(svc.summary().objectiveHistory) > 1
    options = {"featuresCol": "reduced", "family": "poisson", "maxIter": 2}
    ours = GeneralizedLinearRegression(**options).fit(reduced).summary
    theirs = regression.GeneralizedLinearRegression(**options).fit(reduced).summary
    assert [ours.aic, *ours.tValues] == pytest.approx([theirs.aic, *theirs.tValues], rel=1e-6)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_signatures_are_pysparks(spark, name):
    def defaults(function):
        return {p.name: p.default for p in inspect.signature(function).parameters.values()}

    ours = getattr(ml, name)
    added = {"numRanks": 0, "backend": "auto", "precision": "float64"}
    added["params"] = inspect.Parameter.empty
    for method in ("__init__", "setParams"):
        theirs = getattr(ours.__bases__[1], method)
        assert defaults(getattr(ours, method)) == defaults(theirs) | added
    estimator = ours(numRanks=3)
    assert [p.name for p in estimator.params if estimator.isSet(p)] == ["numRanks"]
    with pytest.raises(TypeError, match="ranks"):
        ours(ranks=2)


def test_metrics_follow_a_fit_with_params(cancer):
    estimator = KMeans(maxIter=1)
    estimator.fit(cancer, {estimator.numRanks: 2})
    assert len(estimator.lastMetrics().ranks) == 2
    estimator.fit(cancer, [{estimator.numRanks: 1}])
    assert len(estimator.lastMetrics().ranks) == 1
    assert estimator.copy().lastMetrics() is None


def test_bad_input_is_named(cancer):
    with pytest.raises(IllegalArgumentException, match="^Invalid label 0.0 in column `label`"):
        GeneralizedLinearRegression(family="gamma").fit(cancer)
