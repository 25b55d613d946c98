"""pyspark.ml's estimators, trained in one barrier stage. They return pyspark.ml's own models.

Import this module before loading a saved Pipeline or CrossValidator that holds one of them.
"""

import sys
from types import ModuleType
from typing import Any, ClassVar, TypeVar

from pyspark.ml import classification, clustering, regression
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.util import JavaMLReader
from pyspark.ml.wrapper import JavaParams
from pyspark.sql import DataFrame

from spark_nccl import _jvm, _metrics

__all__ = ["KMeans", "LinearRegression", "LogisticRegression"]

_JAVA_PACKAGE = "io.sparknccl.ml"
_Self = TypeVar("_Self", bound="_Collective")


class _Reader(JavaMLReader[Any]):
    @classmethod
    def _java_loader_class(cls, clazz: Any) -> str:  # noqa: ANN401
        _jvm.library()
        return f"{_JAVA_PACKAGE}.{clazz._java_name}"


class _Collective(JavaParams):
    """Points one of pyspark.ml's estimators at our subclass of its JVM estimator."""

    _java_name: ClassVar[str]
    # PySpark's finaliser reads it even when the constructor has refused the session.
    _java_obj: Any = None

    numRanks: Param[int] = Param(
        Params._dummy(),
        "numRanks",
        "the number of ranks, or 0 for spark.nccl.ranks or else one on each executor",
        TypeConverters.toInt,
    )
    backend: Param[str] = Param(
        Params._dummy(),
        "backend",
        "nccl, tcp, or auto to follow spark.nccl.backend",
        TypeConverters.toString,
    )

    def __init__(self, **params: object) -> None:
        package = _jvm.library().ml
        super().__init__()
        self._java_obj = getattr(package, self._java_name)(self.uid)
        self._setDefault(numRanks=0, backend="auto")
        self.setParams(**params)

    def setParams(self: _Self, **params: object) -> _Self:
        """Takes pyspark.ml's keyword arguments, and ``numRanks`` and ``backend``."""
        own = {name: params.pop(name) for name in ("numRanks", "backend") if name in params}
        super().setParams(**params)  # type: ignore[misc]
        return self._set(**own)

    def setNumRanks(self: _Self, value: int) -> _Self:
        return self._set(numRanks=value)

    def getNumRanks(self) -> int:
        return self.getOrDefault(self.numRanks)

    def setBackend(self: _Self, value: str) -> _Self:
        return self._set(backend=value)

    def getBackend(self) -> str:
        return self.getOrDefault(self.backend)

    def lastMetrics(self) -> _metrics.CallMetrics | None:
        """Where the time went in this instance's latest fit."""
        return _metrics.from_java(self._java_obj.lastMetrics())

    @classmethod
    def read(cls) -> JavaMLReader[Any]:
        return _Reader(cls)  # type: ignore[arg-type]

    def _fit_java(self, dataset: DataFrame) -> Any:  # noqa: ANN401
        fit = super()._fit_java  # type: ignore[misc]
        return _jvm.call(lambda: fit(dataset))


class LogisticRegression(_Collective, classification.LogisticRegression):
    """As pyspark.ml's, with ``numRanks`` and ``backend``."""

    _java_name = "CollectiveLogisticRegression"


class LinearRegression(_Collective, regression.LinearRegression):
    """As pyspark.ml's, with ``numRanks`` and ``backend``."""

    _java_name = "CollectiveLinearRegression"


class KMeans(_Collective, clustering.KMeans):
    """As pyspark.ml's, with ``numRanks`` and ``backend``."""

    _java_name = "CollectiveKMeans"


# PySpark finds a loaded stage's Python class by importing the name of its JVM class.
_by_java_name = sys.modules[_JAVA_PACKAGE] = ModuleType(_JAVA_PACKAGE)
for _estimator in (LogisticRegression, LinearRegression, KMeans):
    setattr(_by_java_name, _estimator._java_name, _estimator)
