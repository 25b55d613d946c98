"""Collectives on DataFrames."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from spark_nccl import _arguments, _functions, _jvm, _metrics
from spark_nccl._arguments import Columns

if TYPE_CHECKING:
    from spark_nccl.ranks import Rank

T = TypeVar("T")


class SparkCollectives:
    """A group of ranks. Use it in a ``with`` block, or close it.

    Each call is eager, and returns an ordinary DataFrame that outlives the group. An option that
    is left out follows its ``spark.nccl.*`` setting.

    :param ranks: by default, one for each executor
    :param backend: ``"auto"``, ``"nccl"`` or ``"tcp"``
    :param timeout: how long a rank waits for the others, in seconds or as a timedelta
    """

    def __init__(
        self,
        spark: SparkSession,
        ranks: int | None = None,
        backend: str | None = None,
        timeout: float | timedelta | None = None,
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

    def all_reduce(self, df: DataFrame, op: str, *columns: Columns) -> DataFrame:
        """Returns one row with each column reduced, arrays and vectors element by element.

        :param op: ``"sum"``, ``"prod"``, ``"min"``, ``"max"`` or ``"avg"``
        :param columns: names, columns, or lists of either
        """
        return self._reduce(self._api.allReduce, df, op, columns)

    def all_reduce_by_position(self, df: DataFrame, op: str, *columns: Columns) -> DataFrame:
        """Returns rows in order, of which row j reduces row j of every partition.

        :param op: as for :meth:`all_reduce`
        """
        return self._reduce(self._api.allReduceByPosition, df, op, columns)

    def reduce_by_key(self, df: DataFrame, keys: Columns, op: str, *columns: Columns) -> DataFrame:
        """Returns a row for each key, in no order: the keys, and then each column reduced.

        :param keys: one column, or several
        :param op: as for :meth:`all_reduce`
        """
        by = _arguments.columns("keys", [keys])
        values = _arguments.columns("columns", columns)
        if not all(isinstance(column, str) for column in [*by, *values]):
            # One such as col("s.*") stands for several.
            count = len(_arguments.frame("df", df).select(*by).columns)
        else:
            count = len(by)

        def reduce(group: object, rows: object, op: str, names: list[str]) -> object:
            return self._api.reduceByKey(group, rows, names[:count], op, names[count:])

        return self._reduce(reduce, df, op, [*by, *values])

    def aggregate(self, query: DataFrame) -> DataFrame:
        """Runs an aggregate query on the GPUs, and returns the DataFrame that Spark would.

        Spark runs a query that the GPUs cannot, with a warning that says why.

        :param query: from ``groupBy().agg()`` or from SQL
        """
        rows = _rows("query", query)
        return DataFrame(_jvm.call(lambda: self._group.aggregate(rows)), query.sparkSession)

    def explain(self, query: DataFrame) -> str:
        """Says what :meth:`aggregate` would run where, and why. It runs nothing."""
        return str(_jvm.call(lambda: self._group.explain(_rows("query", query))))

    def all_gather(self, df: DataFrame) -> DataFrame:
        """Returns a partition for each rank, each with every row in the input's order."""
        return self._frame(lambda: self._group.allGather(_rows("df", df)))

    def run(self, df: DataFrame | None, function: Callable[["Rank"], T]) -> list[T]:
        """Calls a function once on every rank, and returns its results in rank order.

        :param df: whose partitions the ranks share, as in :meth:`map_ranks`
        :param function: takes a :class:`spark_nccl.ranks.Rank`. It and its result are pickled
        """
        if not callable(function):
            _arguments.refuse("function", function, "a function of one rank")
        rows = self._rows_or_none(df)
        wrapped = _functions.wrap(self._spark.sparkContext, function, None)
        with _functions.output_shown():
            server = _jvm.call(lambda: self._api.run(self._group, rows, wrapped))
        return _functions.results(server)

    def map_ranks(
        self,
        df: DataFrame | None,
        schema: StructType | str,
        function: Callable[["Rank"], object] | str,
    ) -> DataFrame:
        """Calls a function once on every rank, and returns rank i's rows as partition i.

        :param df: each of its partitions goes to one rank, and partition i to rank i if there are
            as many as ranks
        :param schema: of the function's rows, as a type or as DDL
        :param function: takes a :class:`spark_nccl.ranks.Rank`, and returns a pyarrow table, a
            pandas frame or a list of them. Or it is the name of a JVM ``RankFunction`` class with
            no constructor arguments
        """
        if not isinstance(schema, (StructType, str)):
            _arguments.refuse("schema", schema, "a StructType, or a string such as 'n long'")
        if not isinstance(function, str) and not callable(function):
            _arguments.refuse("function", function, "a function of one rank, or a JVM class's name")
        rows = self._rows_or_none(df)
        parsed = self._api.parse(schema if isinstance(schema, str) else schema.json())
        if isinstance(function, str):
            return self._frame(lambda: self._api.mapRanks(self._group, rows, parsed, function))
        wrapped = _functions.wrap(self._spark.sparkContext, function, parsed.json())
        with _functions.output_shown():
            return self._frame(lambda: self._api.mapInPython(self._group, rows, parsed, wrapped))

    def cache(self, df: DataFrame) -> DataFrame:
        """Reads the rows once, keeps them on the ranks, and returns a DataFrame of them."""
        return self._frame(lambda: self._group.cache(_rows("df", df)))

    def uncache(self, table: DataFrame) -> None:
        """Frees what :meth:`cache` returned, which then reads its input again."""
        _jvm.call(lambda: self._group.uncache(_rows("table", table)))

    def last_metrics(self) -> _metrics.CallMetrics | None:
        """Where the time went in the latest successful call, unless Spark ran it."""
        return _metrics.from_java(self._group.lastMetrics())

    @staticmethod
    def release(result: DataFrame) -> None:
        """Frees the executors' copy of a result at once."""
        _jvm.library().spark.SparkCollectives.release(_rows("result", result))

    def close(self) -> None:
        self._group.close()

    def __enter__(self) -> "SparkCollectives":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return str(self._group.toString())

    def _reduce(
        self, method: Callable[..., object], df: DataFrame, op: str, columns: Iterable[Columns]
    ) -> DataFrame:
        op, chosen = _arguments.text("op", op), _arguments.columns("columns", columns)
        df, names = _arguments.named(_arguments.frame("df", df), chosen)
        return self._frame(lambda: method(self._group, df._jdf, op, names))

    def _frame(self, work: Callable[[], Any]) -> DataFrame:
        return DataFrame(_jvm.call(work), self._spark)

    def _rows_or_none(self, df: DataFrame | None) -> object:
        return self._spark._jsparkSession.emptyDataFrame() if df is None else _rows("df", df)


def doctor(
    spark: SparkSession,
    ranks: int | None = None,
    backend: str | None = None,
    timeout: float | timedelta | None = None,
) -> DataFrame:
    """Examines the cluster for a group with these options, and times an all-reduce.

    The columns are ``place``, ``check``, ``status``, ``detail`` and ``conf``.
    """
    return DataFrame(_jvm.call(_builder(spark, ranks, backend, timeout).doctor), spark)


def _rows(name: str, df: DataFrame) -> object:
    return _arguments.frame(name, df)._jdf


def _builder(
    spark: SparkSession, ranks: int | None, backend: str | None, timeout: float | timedelta | None
) -> Any:  # noqa: ANN401
    library = _jvm.library(spark)
    if not isinstance(spark, SparkSession):
        _arguments.refuse("spark", spark, "a SparkSession")
    builder = library.spark.SparkCollectives.builder(spark._jsparkSession)
    if ranks is not None:
        builder.ranks(_arguments.whole("ranks", ranks))
    if backend is not None:
        builder.backend(_arguments.text("backend", backend))
    if timeout is not None:
        builder.timeout(_jvm.api().seconds(_arguments.seconds("timeout", timeout)))
    return builder
