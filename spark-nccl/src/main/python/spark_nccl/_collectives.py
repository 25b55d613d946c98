"""Collectives on DataFrames."""

from collections.abc import Iterable
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from spark_nccl import _jvm, _metrics


class SparkCollectives:
    """A group of ranks. Use it in a ``with`` block, or close it.

    Each call is eager, and returns an ordinary DataFrame that outlives the group. An option that
    is left out follows its ``spark.nccl.*`` setting.

    :param ranks: by default, one for each executor
    :param backend: ``"auto"``, ``"nccl"`` or ``"tcp"``
    :param timeout: the seconds that a rank waits for the others
    """

    def __init__(
        self,
        spark: SparkSession,
        ranks: int | None = None,
        backend: str | None = None,
        timeout: float | None = None,
    ) -> None:
        self._spark = spark
        self._api = _jvm.library(spark).internal.python.PythonApi
        self._group = _jvm.call(_builder(spark, ranks, backend, timeout).build)

    @property
    def ranks(self) -> int:
        return int(self._group.ranks())

    @property
    def backend(self) -> str:
        """``"nccl"`` or ``"tcp"``."""
        return str(self._group.backend())

    def all_reduce(self, df: DataFrame, op: str, *columns: str) -> DataFrame:
        """Returns one row with each column reduced, arrays and vectors element by element.

        :param op: ``"sum"``, ``"prod"``, ``"min"``, ``"max"`` or ``"avg"``
        """
        result = _jvm.call(lambda: self._api.allReduce(self._group, df._jdf, op, list(columns)))
        return DataFrame(result, self._spark)

    def all_reduce_by_position(self, df: DataFrame, op: str, *columns: str) -> DataFrame:
        """Returns rows in order, of which row j reduces row j of every partition.

        :param op: as for :meth:`all_reduce`
        """
        reduce = self._api.allReduceByPosition
        result = _jvm.call(lambda: reduce(self._group, df._jdf, op, list(columns)))
        return DataFrame(result, self._spark)

    def reduce_by_key(
        self, df: DataFrame, keys: Iterable[str] | str, op: str, *columns: str
    ) -> DataFrame:
        """Returns a row for each key, in no order: the keys, and then each column reduced.

        :param keys: one column's name, or several
        :param op: as for :meth:`all_reduce`
        """
        names = [keys] if isinstance(keys, str) else list(keys)
        reduce = self._api.reduceByKey
        result = _jvm.call(lambda: reduce(self._group, df._jdf, names, op, list(columns)))
        return DataFrame(result, self._spark)

    def aggregate(self, query: DataFrame) -> DataFrame:
        """Runs an aggregate query on the GPUs, and returns the DataFrame that Spark would.

        Spark runs a query that the GPUs cannot, with a warning that says why.

        :param query: from ``groupBy().agg()`` or from SQL
        """
        return DataFrame(_jvm.call(lambda: self._group.aggregate(query._jdf)), query.sparkSession)

    def explain(self, query: DataFrame) -> str:
        """Says what :meth:`aggregate` would run where, and why. It runs nothing."""
        return str(_jvm.call(lambda: self._group.explain(query._jdf)))

    def all_gather(self, df: DataFrame) -> DataFrame:
        """Returns a partition for each rank, each with every row in the input's order."""
        return DataFrame(_jvm.call(lambda: self._group.allGather(df._jdf)), self._spark)

    def map_ranks(self, df: DataFrame, schema: StructType | str, function: str) -> DataFrame:
        """Runs a JVM function once on every rank, and returns rank i's rows as partition i.

        :param schema: of the function's rows, as a type or as DDL
        :param function: the name of a ``RankFunction`` class with no constructor arguments
        """
        if not isinstance(function, str):
            raise TypeError("Invalid function: give the name of a JVM class; ranks run no Python.")
        text = schema if isinstance(schema, str) else schema.json()
        result = _jvm.call(lambda: self._api.mapRanks(self._group, df._jdf, text, function))
        return DataFrame(result, self._spark)

    def cache(self, df: DataFrame) -> DataFrame:
        """Reads the rows once, keeps them on the ranks, and returns a DataFrame of them."""
        return DataFrame(_jvm.call(lambda: self._group.cache(df._jdf)), self._spark)

    def uncache(self, table: DataFrame) -> None:
        """Frees what :meth:`cache` returned, which then reads its input again."""
        _jvm.call(lambda: self._group.uncache(table._jdf))

    def last_metrics(self) -> _metrics.CallMetrics | None:
        """Where the time went in the latest successful call, unless Spark ran it."""
        return _metrics.from_java(self._group.lastMetrics())

    @staticmethod
    def release(result: DataFrame) -> None:
        """Frees the executors' copy of a result at once."""
        _jvm.library().spark.SparkCollectives.release(result._jdf)

    def close(self) -> None:
        self._group.close()

    def __enter__(self) -> "SparkCollectives":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return str(self._group.toString())


def doctor(
    spark: SparkSession,
    ranks: int | None = None,
    backend: str | None = None,
    timeout: float | None = None,
) -> DataFrame:
    """Examines the cluster for a group with these options, and times an all-reduce.

    The columns are ``place``, ``check``, ``status``, ``detail`` and ``conf``.
    """
    return DataFrame(_jvm.call(_builder(spark, ranks, backend, timeout).doctor), spark)


def _builder(
    spark: SparkSession, ranks: int | None, backend: str | None, timeout: float | None
) -> Any:  # noqa: ANN401
    library = _jvm.library(spark)
    builder = library.spark.SparkCollectives.builder(spark._jsparkSession)
    if ranks is not None:
        builder.ranks(ranks)
    if backend is not None:
        builder.backend(backend)
    if timeout is not None:
        builder.timeout(library.internal.python.PythonApi.seconds(float(timeout)))
    return builder
