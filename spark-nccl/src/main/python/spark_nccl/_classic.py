"""Reaches the library through Py4J."""

import functools
import json
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from pyspark.rdd import _load_from_socket, _wrap_function
from pyspark.serializers import NoOpSerializer
from pyspark.sql import DataFrame, SparkSession

from spark_nccl import _arguments, _jvm, _progress
from spark_nccl._functions import Command

T = TypeVar("T")


class ClassicServer:
    def __init__(self, spark: SparkSession) -> None:
        self._api = _jvm.library().internal.python.PythonApi
        if not isinstance(spark, SparkSession):
            _arguments.refuse("spark", spark, "a SparkSession")
        self._spark = spark

    @functools.cached_property
    def _nothing(self) -> object:
        return self._spark._jsparkSession.emptyDataFrame()

    def open(self, call: str, **options: object) -> object:
        request = json.dumps({"call": call, **options})
        return self.call(lambda: self._api.open(self._spark._jsparkSession, request))

    def ask(
        self,
        call: str,
        group: object = None,
        df: DataFrame | None = None,
        function: Command | None = None,
        **fields: object,
    ) -> Any:  # noqa: ANN401
        request = json.dumps({"call": call, **fields})
        rows = self._nothing if df is None else df._jdf
        if self._spark.sparkContext._jsc is None:
            # Its groups have closed, and still say so.
            return self._api.answer(group, request, rows, None)
        if function is None:
            return self.call(lambda: self._api.answer(group, request, rows, None))
        wrapped = _wrap_function(
            self._spark.sparkContext, function.start, function.reader, function.writer
        )
        caller = _jvm.current_thread()
        with _progress.printed(lambda: self._api.takeOutputOf(caller)):
            return self.call(lambda: self._api.answer(group, request, rows, wrapped))

    def frame(self, reply: Any, like: DataFrame | None = None) -> DataFrame:  # noqa: ANN401
        return DataFrame(reply, self._spark if like is None else like.sparkSession)

    def parts(self, reply: Any) -> Iterable[bytes]:  # noqa: ANN401
        return list(_load_from_socket(reply, NoOpSerializer()))

    def call(self, work: Callable[[], T]) -> T:
        return _jvm.call(work)

    def fit_metrics(self, estimator: Any) -> Any:  # noqa: ANN401
        return self._api.describe(estimator._java_obj.lastMetrics())
