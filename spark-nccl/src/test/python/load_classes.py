"""Uses the parts of Spark that the tests use, so that bin/test can archive their classes."""

from pyspark.ml.classification import LogisticRegression
from pyspark.ml.linalg import Vectors
from pyspark.sql import SparkSession

spark = SparkSession.builder.master("local").config("spark.log.level", "ERROR").getOrCreate()
rows = [(float(i % 2), Vectors.dense(i)) for i in range(4)]
model = LogisticRegression(maxIter=1).fit(spark.createDataFrame(rows, ["label", "features"]))
model.summary.predictions.groupBy("prediction").count().show()
spark.stop()
