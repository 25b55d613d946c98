"""What the estimators share."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any, ClassVar, TypeVar

from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.util import JavaMLReader
from pyspark.ml.wrapper import JavaEstimator, JavaParams
from pyspark.sql import DataFrame
from pyspark.sql.utils import is_remote

from spark_nccl import _fitting, _metrics

_OWN = ("numRanks", "backend", "precision")
# PySpark finds a loaded stage's Python class by importing the name of its JVM class.
_BY_JAVA_NAME = sys.modules[_fitting.PACKAGE] = ModuleType(_fitting.PACKAGE)
_Self = TypeVar("_Self", bound="Collective")


class _Reader(JavaMLReader[Any]):
    @classmethod
    def _java_loader_class(cls, clazz: Any) -> str:  # noqa: ANN401
        return _fitting.java_class(clazz._java_name)


class Collective(JavaParams):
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
    precision: Param[str] = Param(
        Params._dummy(),
        "precision",
        "float64, or float32 to store dense rows in half the memory",
        TypeConverters.toString,
    )

    _last_metrics: _metrics.CallMetrics | None = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "_java_name" in vars(cls):
            setattr(_BY_JAVA_NAME, cls._java_name, cls)
            cls.setParams = _with_signature(Collective.setParams, cls.__init__)  # type: ignore[method-assign]

    def __init__(self, **params: object) -> None:
        java_class = _fitting.java_class(self._java_name)
        super().__init__()
        self._java_obj = self._new_java_obj(java_class, self.uid)
        self._setDefault(numRanks=0, backend="auto", precision="float64")
        self.setParams(**params)

    def setParams(self: _Self, **params: object) -> _Self:
        """Takes pyspark.ml's keyword arguments, and those that this library adds."""
        own = {name: params.pop(name) for name in _OWN if name in params}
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

    def setPrecision(self: _Self, value: str) -> _Self:
        return self._set(precision=value)

    def getPrecision(self) -> str:
        return self.getOrDefault(self.precision)

    def lastMetrics(self) -> _metrics.CallMetrics | None:
        """Where the time went in this instance's latest fit."""
        return self._last_metrics

    def fit(self, dataset: DataFrame, params: Any = None) -> Any:  # noqa: ANN401
        """As in pyspark.ml, which fits a copy for each param map. Its metrics are kept here."""
        if not (params and isinstance(params, dict)):
            return super().fit(dataset, params)  # type: ignore[misc]
        copy = self.copy(params)
        model = copy.fit(dataset)
        self._last_metrics = copy._last_metrics
        return model

    def fitMultiple(
        self, dataset: DataFrame, paramMaps: Sequence[Any]
    ) -> Iterator[tuple[int, Any]]:
        """As in pyspark.ml. In a classic session all the models share one upload of the rows."""
        models, self._last_metrics = _fitting.fit_all(self, dataset, paramMaps)
        return enumerate(models)

    def copy(self: _Self, extra: Any = None) -> _Self:  # noqa: ANN401
        copy = super().copy(extra)
        copy._last_metrics = None
        return copy

    @classmethod
    def read(cls) -> Any:  # noqa: ANN401
        if not is_remote():
            return _Reader(cls)  # type: ignore[arg-type]
        from pyspark.ml.connect.readwrite import RemoteMLReader

        # This reader takes a class's own name for that of its JVM class, and imports it.
        return RemoteMLReader(
            type(cls._java_name, (JavaEstimator,), {"__module__": _fitting.PACKAGE})
        )

    def _fit(self, dataset: DataFrame) -> Any:  # noqa: ANN401
        model, self._last_metrics = _fitting.fit(self, dataset)
        return model


def _with_signature(method: Callable[..., Any], model: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def copy(*args: object, **kwargs: object) -> object:
        return method(*args, **kwargs)

    signature = inspect.signature(model).replace(return_annotation=inspect.Signature.empty)
    copy.__signature__ = signature  # type: ignore[attr-defined]
    return copy
