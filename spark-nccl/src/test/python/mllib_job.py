"""Plain PySpark, which knows nothing of this library. It takes a folder and an exit code."""

import sys

from pyspark.ml import Pipeline
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import PCA
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from pyspark.sql import SparkSession

if __name__ == "__main__":
    spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 2).getOrCreate()
    rows = [(float(i % 10 < i / 10), Vectors.dense(i, i % 7, 1), i % 2) for i in range(100)]
    data = spark.createDataFrame(rows, ["label", "features", "fold"])
    last = LogisticRegression(featuresCol="reduced", maxIter=5)
    pipeline = Pipeline(stages=[PCA(k=2, inputCol="features", outputCol="reduced"), last])
    tuner = CrossValidator(
        estimator=pipeline,
        estimatorParamMaps=ParamGridBuilder().addGrid(last.regParam, [9.0, 0.01]).build(),
        evaluator=BinaryClassificationEvaluator(numBins=0),
        numFolds=2,
        foldCol="fold",
    )
    data = data.withColumn("fold", data.fold.cast("int"))
    model = tuner.fit(data)
    alone = LogisticRegression(regParam=0.1).fit(data)
    print([round(float(value), 4) for value in (*model.avgMetrics, alone.intercept)], sys.argv[2:])
    tuner.save(sys.argv[1] + "/tuner")
    model.save(sys.argv[1] + "/model")
    sys.exit(int(sys.argv[2]))
