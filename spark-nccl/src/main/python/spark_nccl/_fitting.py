"""Fits an estimator whose JVM object is one of ours, in either kind of session."""

import logging
from collections.abc import Sequence
from typing import Any

from pyspark.ml.param import Param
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
    java_maps = [estimator._transfer_param_map_to_java(converted(each)) for each in maps]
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


def converted(param_map: dict[Param[Any], Any]) -> dict[Param[Any], Any]:
    """Returns the values as setters would store them, such as 1.0 for a regParam of 1."""
    return {
        param: value if value is None else param.typeConverter(value)
        for param, value in param_map.items()
    }
