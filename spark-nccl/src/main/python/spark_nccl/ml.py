"""pyspark.ml's estimators, trained in one stage. They return pyspark.ml's own models.

Import this module before loading a saved Pipeline or CrossValidator that holds one of them.
"""

from pyspark import keyword_only
from pyspark.ml import classification, clustering, feature, regression
from pyspark.ml.linalg import Matrix, Vector

from spark_nccl._estimator import Collective as _Collective
from spark_nccl._tuning import CrossValidator, TrainValidationSplit

__all__ = [
    "PCA",
    "CrossValidator",
    "GeneralizedLinearRegression",
    "KMeans",
    "LinearRegression",
    "LinearSVC",
    "LogisticRegression",
    "TrainValidationSplit",
]

# The signatures are PySpark's. Only the arguments that a caller gives are set, and ``params`` takes
# those that another version of PySpark has.


class LogisticRegression(_Collective, classification.LogisticRegression):
    """As pyspark.ml's, with ``numRanks``, ``backend`` and ``precision``."""

    _java_name = "CollectiveLogisticRegression"

    @keyword_only
    def __init__(
        self,
        *,
        featuresCol: str = "features",
        labelCol: str = "label",
        predictionCol: str = "prediction",
        maxIter: int = 100,
        regParam: float = 0.0,
        elasticNetParam: float = 0.0,
        tol: float = 1e-06,
        fitIntercept: bool = True,
        threshold: float = 0.5,
        thresholds: list[float] | None = None,
        probabilityCol: str = "probability",
        rawPredictionCol: str = "rawPrediction",
        standardization: bool = True,
        weightCol: str | None = None,
        aggregationDepth: int = 2,
        family: str = "auto",
        lowerBoundsOnCoefficients: Matrix | None = None,
        upperBoundsOnCoefficients: Matrix | None = None,
        lowerBoundsOnIntercepts: Vector | None = None,
        upperBoundsOnIntercepts: Vector | None = None,
        maxBlockSizeInMB: float = 0.0,
        numRanks: int = 0,
        backend: str = "auto",
        precision: str = "float64",
        **params: object,
    ) -> None:
        super().__init__(**self._input_kwargs)


class LinearSVC(_Collective, classification.LinearSVC):
    """As pyspark.ml's, with ``numRanks``, ``backend`` and ``precision``."""

    _java_name = "CollectiveLinearSVC"

    @keyword_only
    def __init__(
        self,
        *,
        featuresCol: str = "features",
        labelCol: str = "label",
        predictionCol: str = "prediction",
        maxIter: int = 100,
        regParam: float = 0.0,
        tol: float = 1e-06,
        rawPredictionCol: str = "rawPrediction",
        fitIntercept: bool = True,
        standardization: bool = True,
        threshold: float = 0.0,
        weightCol: str | None = None,
        aggregationDepth: int = 2,
        maxBlockSizeInMB: float = 0.0,
        numRanks: int = 0,
        backend: str = "auto",
        precision: str = "float64",
        **params: object,
    ) -> None:
        super().__init__(**self._input_kwargs)


class LinearRegression(_Collective, regression.LinearRegression):
    """As pyspark.ml's, with ``numRanks``, ``backend`` and ``precision``."""

    _java_name = "CollectiveLinearRegression"

    @keyword_only
    def __init__(
        self,
        *,
        featuresCol: str = "features",
        labelCol: str = "label",
        predictionCol: str = "prediction",
        maxIter: int = 100,
        regParam: float = 0.0,
        elasticNetParam: float = 0.0,
        tol: float = 1e-06,
        fitIntercept: bool = True,
        standardization: bool = True,
        solver: str = "auto",
        weightCol: str | None = None,
        aggregationDepth: int = 2,
        loss: str = "squaredError",
        epsilon: float = 1.35,
        maxBlockSizeInMB: float = 0.0,
        numRanks: int = 0,
        backend: str = "auto",
        precision: str = "float64",
        **params: object,
    ) -> None:
        super().__init__(**self._input_kwargs)


class GeneralizedLinearRegression(_Collective, regression.GeneralizedLinearRegression):
    """As pyspark.ml's, with ``numRanks``, ``backend`` and ``precision``."""

    _java_name = "CollectiveGeneralizedLinearRegression"

    @keyword_only
    def __init__(
        self,
        *,
        labelCol: str = "label",
        featuresCol: str = "features",
        predictionCol: str = "prediction",
        family: str = "gaussian",
        link: str | None = None,
        fitIntercept: bool = True,
        maxIter: int = 25,
        tol: float = 1e-06,
        regParam: float = 0.0,
        weightCol: str | None = None,
        solver: str = "irls",
        linkPredictionCol: str | None = None,
        variancePower: float = 0.0,
        linkPower: float | None = None,
        offsetCol: str | None = None,
        aggregationDepth: int = 2,
        numRanks: int = 0,
        backend: str = "auto",
        precision: str = "float64",
        **params: object,
    ) -> None:
        super().__init__(**self._input_kwargs)


class KMeans(_Collective, clustering.KMeans):
    """As pyspark.ml's, with ``numRanks``, ``backend`` and ``precision``."""

    _java_name = "CollectiveKMeans"

    @keyword_only
    def __init__(
        self,
        *,
        featuresCol: str = "features",
        predictionCol: str = "prediction",
        k: int = 2,
        initMode: str = "k-means||",
        initSteps: int = 2,
        tol: float = 0.0001,
        maxIter: int = 20,
        seed: int | None = None,
        distanceMeasure: str = "euclidean",
        weightCol: str | None = None,
        solver: str = "auto",
        maxBlockSizeInMB: float = 0.0,
        numRanks: int = 0,
        backend: str = "auto",
        precision: str = "float64",
        **params: object,
    ) -> None:
        super().__init__(**self._input_kwargs)


class PCA(_Collective, feature.PCA):
    """As pyspark.ml's, with ``numRanks``, ``backend`` and ``precision``."""

    _java_name = "CollectivePCA"

    @keyword_only
    def __init__(
        self,
        *,
        k: int | None = None,
        inputCol: str | None = None,
        outputCol: str | None = None,
        numRanks: int = 0,
        backend: str = "auto",
        precision: str = "float64",
        **params: object,
    ) -> None:
        super().__init__(**self._input_kwargs)
