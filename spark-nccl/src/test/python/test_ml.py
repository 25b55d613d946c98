import numpy as np
import pytest
from pyspark.errors import IllegalArgumentException
from pyspark.ml import Pipeline, classification, clustering, regression
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import StandardScaler
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from sklearn.datasets import load_breast_cancer

from spark_nccl.ml import KMeans, LinearRegression, LogisticRegression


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


def test_what_is_not_supported_is_refused_by_name(cancer):
    with pytest.raises(IllegalArgumentException, match="^Cannot fit with loss = huber"):
        LinearRegression(loss="huber").fit(cancer)
    with pytest.raises(TypeError, match="ranks"):
        KMeans(ranks=2)
