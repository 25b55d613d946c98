"""What release 0.1.0 offered and saved."""

import pytest
from public_names import public_names
from pyspark.ml import Pipeline
from pyspark.ml.linalg import Vectors

from spark_nccl import ml

STAGES = {
    ml.KMeans: dict(
        k=3, seed=11, initMode="random", maxIter=4, predictionCol="cluster", numRanks=2
    ),
    ml.LinearRegression: dict(
        solver="l-bfgs",
        regParam=0.1,
        elasticNetParam=0.5,
        fitIntercept=False,
        maxIter=5,
        predictionCol="line",
        numRanks=1,
        backend="tcp",
    ),
    ml.LogisticRegression: dict(
        family="multinomial",
        regParam=0.25,
        standardization=False,
        thresholds=[0.4, 0.6],
        weightCol="weight",
        maxIter=6,
        numRanks=2,
    ),
}


def test_no_public_name_is_gone(root):
    released = (root / "spark-nccl/src/test/released/python-0.1.0.txt").read_text().splitlines()
    assert released
    assert sorted(set(released) - set(public_names())) == []


@pytest.mark.parametrize("language", ["java", "python"])
def test_a_pipeline_loads_with_its_parameters_and_refits(spark, root, language):
    saved = root / f"spark-nccl/src/test/resources/saved/1/pipeline-{language}"
    pipeline = Pipeline.load(str(saved))
    assert [
        (type(stage), {p.name: stage.getOrDefault(p) for p in stage.params if stage.isSet(p)})
        for stage in pipeline.getStages()
    ] == list(STAGES.items())
    rows = [(float(i >= 30), Vectors.dense(i - 30, 1), 1.0 + i % 2) for i in range(60)]
    data = spark.createDataFrame(rows, ["label", "features", "weight"])
    predictions = pipeline.fit(data).transform(data).collect()
    assert {row.cluster for row in predictions} == {0, 1, 2}
    assert predictions[0].line < predictions[-1].line
    assert (predictions[0].prediction, predictions[-1].prediction) == (0, 1)
