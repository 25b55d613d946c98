"""A job for spark-submit on two executors, which have the library through --jars alone."""

import os
import sys

import numpy as np
from pyspark.ml import classification, regression
from pyspark.ml.linalg import Vectors
from pyspark.sql import SparkSession
from sklearn.datasets import load_breast_cancer

from spark_nccl import CollectiveError, SparkCollectives, doctor, ml

backend = sys.argv[1]
spark = SparkSession.builder.getOrCreate()
ids = spark.range(0, 5, 1, 2)

executors = []
for _ in range(2):
    with SparkCollectives(spark, ranks=2) as group:
        assert group.backend == backend
        assert group.all_reduce(ids, "sum", "id").first() == (10,)
        assert [row.id for row in group.all_gather(ids).collect()] == [*range(5)] * 2
        try:
            group.all_reduce(spark.range(2).selectExpr(f"{2**62}L + id AS n"), "sum", "n")
        except CollectiveError as error:
            assert "overflow" in str(error)
        else:
            raise AssertionError("the sum did not overflow")
        schema = "rank int, own long, total long"
        counts = group.map_ranks(ids, schema, "io.sparknccl.examples.RowCounts")
        assert counts.collect() == [(0, 2, 5), (1, 3, 5)]
        executors.append(sorted(rank.executor for rank in group.last_metrics().ranks))
assert executors == [["0", "1"], ["0", "1"]]
hosts = ids.rdd.barrier().mapPartitions(lambda _: [os.environ["NCCL_HOSTID"]]).collect()
assert len(set(hosts)) == 2, "bin/share-gpu must give each executor a host id of its own"
assert doctor(spark, ranks=2).filter("status = 'error'").collect() == []

features, labels = load_breast_cancer(return_X_y=True)
rows = [(float(y), Vectors.dense(x)) for x, y in zip(features, labels, strict=True)]
cancer = spark.createDataFrame(rows, ["label", "features"]).cache()
for ours, theirs in [
    (ml.LogisticRegression, classification.LogisticRegression),
    (ml.LinearRegression, regression.LinearRegression),
]:
    np.testing.assert_allclose(
        ours(backend=backend, numRanks=2, regParam=1.0, tol=1e-12).fit(cancer).coefficients,
        theirs(regParam=1.0, tol=1e-12).fit(cancer).coefficients,
        rtol=1e-4,
    )
pairs = spark.range(0, 8, 1, 2).selectExpr("array(double(id % 2 * 100 + id)) AS features")
centres = ml.KMeans(k=2, backend=backend, numRanks=2).fit(pairs).clusterCenters()
np.testing.assert_allclose(sorted(centre[0] for centre in centres), [3, 104])
print("passed on", backend)
