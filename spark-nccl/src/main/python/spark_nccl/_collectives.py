"""Collectives on DataFrames."""

import json
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from spark_nccl import _arguments, _functions, _metrics, _server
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
        self._server = _server.of(spark)
        self._group = self._server.open("open", **_options(ranks, backend, timeout))
        self._ranks, self._backend, self._text = json.loads(self._ask("describe"))
        self._closed = False

    @property
    def ranks(self) -> int:
        return int(self._ranks)

    @property
    def backend(self) -> str:
        """``"nccl"`` or ``"tcp"``."""
        return str(self._backend)

    def all_reduce(self, df: DataFrame, op: str, *columns: Columns) -> DataFrame:
        """Returns one row with each column reduced, arrays and vectors element by element.

        :param op: ``"sum"``, ``"prod"``, ``"min"``, ``"max"`` or ``"avg"``
        :param columns: names, columns, or lists of either
        """
        return self._reduce("all_reduce", df, op, columns)

    def all_reduce_by_position(self, df: DataFrame, op: str, *columns: Columns) -> DataFrame:
        """Returns rows in order, of which row j reduces row j of every partition.

        :param op: as for :meth:`all_reduce`
        """
        return self._reduce("all_reduce_by_position", df, op, columns)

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
        op = _arguments.text("op", op)
        df, names = _arguments.named(_arguments.frame("df", df), [*by, *values])
        return self._frame("reduce_by_key", df, op=op, keys=names[:count], columns=names[count:])

    def aggregate(self, query: DataFrame) -> DataFrame:
        """Runs an aggregate query on the GPUs, and returns the DataFrame that Spark would.

        Spark runs a query that the GPUs cannot, with a warning that says why.

        :param query: from ``groupBy().agg()`` or from SQL
        """
        return self._server.frame(self._ask("aggregate", _arguments.frame("query", query)), query)

    def explain(self, query: DataFrame) -> str:
        """Says what :meth:`aggregate` would run where, and why. It runs nothing."""
        return str(self._ask("explain", _arguments.frame("query", query)))

    def all_gather(self, df: DataFrame) -> DataFrame:
        """Returns a partition for each rank, each with every row in the input's order."""
        return self._frame("all_gather", _arguments.frame("df", df))

    def run(self, df: DataFrame | None, function: Callable[["Rank"], T]) -> list[T]:
        """Calls a function once on every rank, and returns its results in rank order.

        :param df: whose partitions the ranks share, as in :meth:`map_ranks`
        :param function: takes a :class:`spark_nccl.ranks.Rank`. It and its result are pickled
        """
        if not callable(function):
            _arguments.refuse("function", function, "a function of one rank")
        reply = self._ask("run", _rows_or_none(df), _functions.wrap(function, None))
        return _functions.results(self._server.parts(reply))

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
        rows = _rows_or_none(df)
        parsed = self._ask("parse", schema=schema if isinstance(schema, str) else schema.json())
        if isinstance(function, str):
            return self._frame("map_ranks", rows, schema=parsed, name=function)
        command = _functions.wrap(function, parsed)
        return self._server.frame(self._ask("map_ranks", rows, command, schema=parsed))

    def cache(self, df: DataFrame) -> DataFrame:
        """Reads the rows once, keeps them on the ranks, and returns a DataFrame of them."""
        return self._frame("cache", _arguments.frame("df", df))

    def uncache(self, table: DataFrame) -> None:
        """Frees what :meth:`cache` returned, which then reads its input again."""
        self._ask("uncache", _arguments.frame("table", table))

    def last_metrics(self) -> _metrics.CallMetrics | None:
        """Where the time went in the latest successful call, unless Spark ran it."""
        return _metrics.from_json(self._ask("last_metrics"))

    @staticmethod
    def release(result: DataFrame) -> None:
        """Frees the executors' copy of a result at once."""
        _server.of(_arguments.frame("result", result).sparkSession).ask("release", df=result)

    def close(self) -> None:
        if not self._closed:
            self._ask("close")
            self._closed = True

    def __enter__(self) -> "SparkCollectives":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return str(self._text)

    def _reduce(self, call: str, df: DataFrame, op: str, columns: Iterable[Columns]) -> DataFrame:
        op, chosen = _arguments.text("op", op), _arguments.columns("columns", columns)
        df, names = _arguments.named(_arguments.frame("df", df), chosen)
        return self._frame(call, df, op=op, columns=names)

    def _frame(self, call: str, df: DataFrame | None, **fields: object) -> DataFrame:
        return self._server.frame(self._ask(call, df, None, **fields))

    def _ask(
        self,
        call: str,
        df: DataFrame | None = None,
        function: _functions.Command | None = None,
        **fields: object,
    ) -> Any:  # noqa: ANN401
        return self._server.ask(call, self._group, df, function, **fields)


def doctor(
    spark: SparkSession,
    ranks: int | None = None,
    backend: str | None = None,
    timeout: float | timedelta | None = None,
) -> DataFrame:
    """Examines the cluster for a group with these options, and times an all-reduce.

    The columns are ``place``, ``check``, ``status``, ``detail`` and ``conf``.
    """
    server = _server.of(spark)
    return server.frame(server.open("doctor", **_options(ranks, backend, timeout)))


def _rows_or_none(df: DataFrame | None) -> DataFrame | None:
    return None if df is None else _arguments.frame("df", df)


def _options(
    ranks: int | None, backend: str | None, timeout: float | timedelta | None
) -> dict[str, object]:
    options: dict[str, object] = {}
    if ranks is not None:
        options["ranks"] = _arguments.whole("ranks", ranks)
    if backend is not None:
        options["backend"] = _arguments.text("backend", backend)
    if timeout is not None:
        # JSON has no number for infinity.
        options["timeout"] = str(_arguments.seconds("timeout", timeout)).replace("inf", "Infinity")
    return options
