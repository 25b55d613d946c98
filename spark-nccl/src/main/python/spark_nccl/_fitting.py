"""Fits an estimator whose JVM object is one of ours, in either kind of session."""

import logging
from collections.abc import Sequence
from typing import Any

from pyspark.ml.param import Param, Params
from pyspark.ml.wrapper import JavaEstimator
from pyspark.sql import DataFrame
from pyspark.sql.utils import is_remote

from spark_nccl import _metrics, _server

PACKAGE = "io.sparknccl.ml"

_LOG = logging.getLogger("spark_nccl")


def java_class(name: str) -> str:
    """Returns the full name, or in a classic session says how to get the jar there."""
    if not is_remote():
        from spark_nccl import _jvm

        _jvm.library()
    return f"{PACKAGE}.{name}"


def fit(estimator: Any, dataset: DataFrame) -> tuple[Any, _metrics.CallMetrics | None]:  # noqa: ANN401
    server = _server.of(dataset.sparkSession)
    model = server.call(lambda: JavaEstimator._fit(estimator, dataset))
    return model, finished(estimator, server.fit_metrics(estimator))


def fit_all(
    estimator: Any,  # noqa: ANN401
    dataset: DataFrame,
    maps: Sequence[Any],
) -> tuple[list[Any], _metrics.CallMetrics | None]:
    """Returns a model for each param map, and the last upload's metrics."""
    if _server.is_remote(dataset):
        fits = [fit(estimator.copy(each), dataset) for each in maps]
        return [model for model, _ in fits], fits[-1][1] if fits else None
    from spark_nccl import _jvm

    estimator._transfer_params_to_java()
    own = [converted(each, [estimator]) for each in maps]
    java_maps = [estimator._transfer_param_map_to_java(each) for each in own]
    found = _jvm.call(lambda: _jvm.api().fitAll(estimator._java_obj, dataset._jdf, java_maps))
    models = [
        estimator.copy(each)._copyValues(estimator._create_model(model))
        for each, model in zip(maps, found, strict=True)
    ]
    return models, finished(estimator, _server.of(dataset.sparkSession).fit_metrics(estimator))


def finished(estimator: object, described: str | None) -> _metrics.CallMetrics | None:
    """Logs where a fit ran, and returns its metrics."""
    metrics = _metrics.from_json(described)
    if metrics is not None:
        count = len(metrics.ranks)
        _LOG.info(
            "%s ran on %d %s on the %s back end",
            type(estimator).__name__,
            count,
            "rank" if count == 1 else "ranks",
            metrics.backend,
        )
    return metrics


def converted(param_map: dict[Any, Any] | None, owners: Sequence[Params]) -> dict[Param[Any], Any]:
    """Returns the values as setters would store them, such as 1.0 for a regParam of 1.

    It leaves out the parameters of others than the owners, which PySpark ignores.
    """
    found = {}
    for param, value in (param_map or {}).items():
        if not isinstance(param, Param):
            raise TypeError(f"Invalid key {param!r} in a param map: use a Param.")
        if any(param.parent == owner.uid for owner in owners):
            try:
                found[param] = value if value is None else param.typeConverter(value)
            except TypeError as error:
                raise TypeError(f"Invalid value for {param.name}: {error}") from None
    return found
