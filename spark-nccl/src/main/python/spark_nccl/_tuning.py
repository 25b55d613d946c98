"""pyspark.ml's tuners, on one upload of the rows."""

import ctypes
import secrets
from typing import Any, ClassVar

import numpy as np
from pyspark.ml import Pipeline, PipelineModel, tuning
from pyspark.ml.param import Params
from pyspark.ml.util import MLReader
from pyspark.ml.wrapper import JavaParams
from pyspark.sql import DataFrame
from pyspark.sql.types import StringType

from spark_nccl import _fitting, _metrics, _server

# Taken before replace_mllib() can put ours in their place.
SPARKS_FITS: dict[type, Any] = {
    tuner: tuner._fit for tuner in (tuning.CrossValidator, tuning.TrainValidationSplit)
}


class _Reader(MLReader[Any]):
    """Reads PySpark's own tuner, as which ours is saved."""

    def __init__(self, wanted: Any) -> None:  # noqa: ANN401
        super().__init__()
        self._wanted = wanted

    def load(self, path: str) -> Any:  # noqa: ANN401
        saved = self._wanted._sparks.read().session(self.sparkSession).load(path)
        return saved._copyValues(self._wanted()._resetUid(saved.uid))


class _Tuner(tuning._ValidatorParams):
    """Hands a search to our subclass of the JVM's tuner."""

    _sparks: ClassVar[Any]
    _last_metrics: _metrics.CallMetrics | None = None

    def lastMetrics(self) -> _metrics.CallMetrics | None:
        """Where the time went in the last upload of the latest search, unless Spark ran that."""
        return self._last_metrics

    @classmethod
    def read(cls) -> Any:  # noqa: ANN401
        return _Reader(cls)

    def write(self) -> Any:  # noqa: ANN401
        return self._copyValues(self._sparks()._resetUid(self.uid)).write()

    def _fit_by_spark(self, dataset: DataFrame) -> Any:  # noqa: ANN401
        return SPARKS_FITS[self._sparks](self, dataset)

    def _search(self, dataset: DataFrame, **settings: object) -> tuple[Any, Any] | None:
        """Returns the JVM's tuner and its model, or logs why PySpark must run the search."""
        self._last_metrics = None
        if reason := _obstacle(self, dataset):
            _server.of(dataset.sparkSession).ask("log_fallback", reason=reason)
            return None
        from spark_nccl import _jvm

        package = _jvm.library().ml
        parts = _parts(self.getEstimator())
        maps = [_fitting.converted(each, parts) for each in self.getEstimatorParamMaps()]
        checked = Params.copy(self, {self.estimatorParamMaps: maps})
        java_estimator, grid, evaluator = checked._to_java_impl()
        if _jvm.api().leftToSpark(java_estimator, grid, evaluator, dataset._jdf):
            return None
        tuner = getattr(package, "Collective" + self._sparks.__name__)(self.uid)
        tuner.setEstimator(java_estimator).setEstimatorParamMaps(grid).setEvaluator(evaluator)
        # To PySpark, a seed of None is a new one each time.
        seed = secrets.randbits(64) if self.getSeed() is None else self.getSeed()
        tuner.setSeed(ctypes.c_int64(seed).value)
        tuner.setCollectSubModels(bool(self.getOrDefault("collectSubModels")))
        for name, value in settings.items():
            getattr(tuner, "set" + name)(value)
        model = _jvm.call(lambda: tuner.fit(dataset._jdf))
        self._last_metrics = _fitting.finished(self, _jvm.api().describe(tuner.lastMetrics()))
        return tuner, model


def _obstacle(tuner: _Tuner, dataset: DataFrame) -> str:
    """Says why a search cannot be handed to the JVM, if so."""
    if _server.is_remote(dataset):
        return "Spark Connect cannot pass a search to the server"
    if getattr(type(tuner), "_kFold", None) is not getattr(tuner._sparks, "_kFold", None):
        return f"{type(tuner).__name__} draws its own folds"
    fold = tuner.hasParam("foldCol") and tuner.getOrDefault("foldCol")
    if fold and isinstance(dataset.select(fold).schema[0].dataType, StringType):
        return f"the fold column `{fold}` holds text"
    maps = tuner.getEstimatorParamMaps()
    if any(_sets_stages(*pair) for each in maps if each for pair in each.items()):
        return "PySpark cannot pass a grid of stages to the JVM"
    parts = _parts(tuner.getEstimator())
    for part in (*parts, tuner.getEvaluator()):
        if not _is_the_jvms(part):
            return f"{type(part).__name__} is written in Python"
    for each in maps:
        if column := _overwritten(parts, each or {}, dataset):
            return f"a stage overwrites the column `{column}`"
    return ""


def _overwritten(parts: list[Params], setting: dict[Any, Any], dataset: DataFrame) -> str:
    """The JVM's fitted pipeline would take such a column for two of one name."""
    seen = {name.lower() for name in dataset.columns}
    for part in parts:
        values = {
            param.name: setting.get(param, part._paramMap.get(param)) for param in part.params
        }
        for name in filter(None, [values.get("outputCol"), *(values.get("outputCols") or [])]):
            if str(name).lower() in seen:
                return str(name)
            seen.add(str(name).lower())
    return ""


def _parts(whole: Params) -> list[Params]:
    """Returns a stage and all that its pipelines hold. PySpark's own walk refuses a tuner."""
    if type(whole) is Pipeline:
        stages = whole.getStages()
    elif type(whole) is PipelineModel:
        stages = list(whole.stages)
    else:
        stages = []
    return [whole, *(part for stage in stages for part in _parts(stage))]


def _is_the_jvms(part: object) -> bool:
    """A subclass of a JVM class's wrapper may do things of its own."""
    home = type(part).__module__
    wraps = isinstance(part, JavaParams) and home.startswith(("pyspark.", "spark_nccl."))
    return wraps or type(part) in (Pipeline, PipelineModel)


def _sets_stages(param: object, value: object) -> bool:
    return getattr(param, "name", None) == "stages" or isinstance(value, Params)


def _models(java_models: Any) -> list[Any]:  # noqa: ANN401
    return [JavaParams._from_java(model) for model in java_models]


class CrossValidator(_Tuner, tuning.CrossValidator):
    """As pyspark.ml's. The ranks train the models together, and score them.

    That takes one of this package's estimators, or a pipeline that ends in one, and Spark's
    regression, binary or multiclass evaluator. PySpark runs any other search, with a warning.
    """

    _sparks = tuning.CrossValidator

    def _fit(self, dataset: DataFrame) -> tuning.CrossValidatorModel:
        found = self._search(
            dataset, NumFolds=int(self.getNumFolds()), FoldCol=self.getFoldCol() or ""
        )
        if found is None:
            return self._fit_by_spark(dataset)  # type: ignore[no-any-return]
        tuner, java = found
        metrics = [list(fold) for fold in tuner.lastFoldMetrics()]
        model = tuning.CrossValidatorModel(
            JavaParams._from_java(java.bestModel()),
            list(java.avgMetrics()),
            [_models(fold) for fold in java.subModels()] if java.hasSubModels() else None,
            np.std(metrics, axis=0).tolist(),
        )
        return self._copyValues(model)


class TrainValidationSplit(_Tuner, tuning.TrainValidationSplit):
    """As pyspark.ml's, for the searches that :class:`CrossValidator` takes."""

    _sparks = tuning.TrainValidationSplit

    def _fit(self, dataset: DataFrame) -> tuning.TrainValidationSplitModel:
        found = self._search(dataset, TrainRatio=float(self.getTrainRatio()))
        if found is None:
            return self._fit_by_spark(dataset)  # type: ignore[no-any-return]
        java = found[1]
        model = tuning.TrainValidationSplitModel(
            JavaParams._from_java(java.bestModel()),
            list(java.validationMetrics()),
            _models(java.subModels()) if java.hasSubModels() else None,
        )
        return self._copyValues(model)
