"""Has pyspark.ml's own classes fit on the ranks."""

import copy
import logging
from collections.abc import Iterator, Sequence
from typing import Any

from pyspark.sql import DataFrame

from spark_nccl import _session


def replace_mllib() -> None:
    """Fits pyspark.ml's estimators and tuners on the ranks from now on, and logs each fit.

    It covers those that :mod:`spark_nccl.ml` has, however they were imported, and puts the
    library's jar in the classic session that is running or that starts later. The objects stay
    PySpark's own, so whatever is saved loads in plain Spark.
    """
    from spark_nccl import ml

    _session.add_to_every_context()
    for name in ml.__all__:
        ours = getattr(ml, name)
        theirs = ours.__bases__[1]
        _OURS[theirs] = ours
        if hasattr(ours, "_java_name"):
            theirs._fit, theirs.fitMultiple = _fit, _fit_multiple
        else:
            theirs._fit = _search
    log = logging.getLogger("spark_nccl")
    if not log.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("spark-nccl: %(message)s"))
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        log.propagate = False


_OURS: dict[type, Any] = {}


def _ours_for(part: object) -> Any:  # noqa: ANN401
    return next((ours for theirs, ours in _OURS.items() if isinstance(part, theirs)), None)


def _on_ranks(part: Any) -> Any:  # noqa: ANN401
    """Returns a copy of an estimator, or of a pipeline of them, whose JVM objects are ours."""
    from pyspark.ml import Pipeline

    from spark_nccl import _fitting

    if isinstance(part, Pipeline) and part.isDefined(part.stages):
        twin = copy.copy(part)
        twin._paramMap = {part.stages: [_on_ranks(stage) for stage in part.getStages()]}
        return twin
    name = getattr(_ours_for(part), "_java_name", None)
    if name is None:
        return part
    java = part._new_java_obj(_fitting.java_class(name), part.uid)
    if not isinstance(java, str):
        part._java_obj.copyValues(java, part._empty_java_param_map())
    twin = copy.copy(part)
    twin._java_obj = java
    return twin


def _fit(self: Any, dataset: DataFrame) -> Any:  # noqa: ANN401
    from spark_nccl import _fitting

    return _fitting.fit(_on_ranks(self), dataset)[0]


def _fit_multiple(
    self: Any,  # noqa: ANN401
    dataset: DataFrame,
    paramMaps: Sequence[Any],
) -> Iterator[tuple[int, Any]]:
    from pyspark.ml import Estimator

    from spark_nccl import _fitting

    if type(self) not in _OURS:
        # A subclass may fit in a way of its own.
        return Estimator.fitMultiple(self, dataset, paramMaps)
    return enumerate(_fitting.fit_all(_on_ranks(self), dataset, paramMaps)[0])


def _search(self: Any, dataset: DataFrame) -> Any:  # noqa: ANN401
    from spark_nccl import _tuning

    ours = _ours_for(self)
    if type(self) not in _OURS:
        # A subclass may search in a way of its own. Its fits still run on the ranks.
        return _tuning.SPARKS_FITS[ours._sparks](self, dataset)
    tuner = ours()._resetUid(self.uid)
    self._copyValues(tuner).setEstimator(_on_ranks(self.getEstimator()))
    # The model gets the estimator that the user gave, which it is saved with.
    return self._copyValues(tuner._fit(dataset))
