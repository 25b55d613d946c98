"""Reaches the library on a Spark Connect server, through the JVM class ``Gateway``."""

import contextlib
import json
import re
import sys
import traceback
import uuid
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.errors.exceptions.connect import SparkConnectGrpcException
from pyspark.sql import DataFrame
from pyspark.sql.connect import proto
from pyspark.sql.connect.dataframe import DataFrame as RemoteFrame
from pyspark.sql.connect.plan import LogicalPlan
from pyspark.sql.connect.session import SparkSession as RemoteSession

from spark_nccl import _errors, _progress
from spark_nccl._errors import CollectiveError
from spark_nccl._functions import Command

T = TypeVar("T")

_GATEWAY = "io.sparknccl.internal.connect.Gateway"
_MAP_IN_ARROW = 207
_SQL = RemoteSession.sql.__code__
# Each look at a running function is an operation, which the server's UI lists.
_INTERVAL = 1.0
_FORGOTTEN: weakref.WeakKeyDictionary[Any, deque[str]] = weakref.WeakKeyDictionary()


class _Held(LogicalPlan):
    """A DataFrame that the server holds. It runs nothing, however often it is analysed."""

    def __init__(self, name: str, forget: Callable[[str], None]) -> None:
        super().__init__(None)
        self.name = name
        self._finalizer = weakref.finalize(self, forget, name)

    def plan(self, session: Any) -> Any:  # noqa: ANN401
        # What spark.sql returns keeps this message and not this object, so it must never expire.
        if any(frame.f_code is _SQL for frame, _ in traceback.walk_stack(None)):
            self._finalizer.detach()
        return _request(self._create_proto_relation(), None, call="frame", frame=self.name)


class ConnectServer:
    def __init__(self, spark: Any) -> None:  # noqa: ANN401
        if not hasattr(proto, "MlRelation"):
            raise CollectiveError(
                "Cannot use Spark Connect before Spark 4. Start a classic session, with master()"
                " in place of remote()."
            )
        self._spark = spark
        # A finaliser may run on any thread, so the next request tells the server.
        self._forgotten = _FORGOTTEN.setdefault(spark, deque())

    def open(self, call: str, **options: object) -> object:
        return self.ask(call, None, None, None, **options)

    def ask(
        self,
        call: str,
        group: object = None,
        df: DataFrame | None = None,
        function: Command | None = None,
        **fields: object,
    ) -> Any:  # noqa: ANN401
        if self._spark.is_stopped:
            if call == "close":
                return None
            raise CollectiveError("Cannot use this group: its session has stopped.")
        fields |= {"call": call, "forget": self._take_forgotten()}
        if group is not None:
            fields["group"] = group
        rows = self._rows(df, fields)
        if function is None:
            return self.call(lambda: self._text(rows, **fields))
        name = str(uuid.uuid4())
        fields |= {"function": True, "id": name}

        def look(what: str) -> Callable[[], str]:
            return lambda: self._text(None, call=what, id=name) or ""

        with (
            _progress.printed(look("output"), look("unfollow"), _INTERVAL),
            _progress.shown(look("status"), _INTERVAL),
        ):
            table = self.call(lambda: self._execute(_mapped(rows, function), **fields))
        return table if call == "run" else table["text"][0].as_py()

    def frame(self, reply: Any, like: DataFrame | None = None) -> DataFrame:  # noqa: ANN401
        return RemoteFrame(_Held(reply, self._forgotten.append), self._spark)

    def parts(self, reply: Any) -> Iterable[bytes]:  # noqa: ANN401
        return [part.as_py() for part in reply["part"]]

    def call(self, work: Callable[[], T]) -> T:
        tag = f"spark-nccl-{uuid.uuid4()}"
        self._spark.addTag(tag)
        try:
            return work()
        except KeyboardInterrupt:
            with contextlib.suppress(SparkConnectGrpcException):
                self._spark.interruptTag(tag)
            raise
        except SparkConnectGrpcException as error:
            found = _translated(error)
            if found is None:
                raise
        finally:
            self._spark.removeTag(tag)
        raise found

    def fit_metrics(self, estimator: Any) -> Any:  # noqa: ANN401
        return self.ask("fit_metrics", uid=estimator.uid)

    def _rows(self, df: Any, fields: dict[str, object]) -> Any:  # noqa: ANN401
        """Returns the input's plan, or None if the fields now say what the input is."""
        if df is None:
            fields["empty"] = True
            return None
        if getattr(df.sparkSession, "session_id", None) != self._spark.session_id:
            raise CollectiveError("Cannot use this DataFrame: it belongs to another session.")
        if isinstance(df._plan, _Held):
            fields["frame"] = df._plan.name
            return None
        return df._plan.plan(self._spark.client)

    def _take_forgotten(self) -> list[str]:
        names = []
        with contextlib.suppress(IndexError):
            while True:
                names.append(self._forgotten.popleft())
        return names

    def _text(self, rows: Any, **fields: object) -> str | None:  # noqa: ANN401
        text: str | None = self._execute(rows, **fields)["text"][0].as_py()
        return text

    def _execute(self, rows: Any, **fields: object) -> pa.Table:  # noqa: ANN401
        plan = proto.Plan(root=_request(proto.Relation(), rows, **fields))
        return self._spark.client.to_table(plan, {})[0]


def _request(relation: Any, rows: Any, **fields: object) -> Any:  # noqa: ANN401
    transform = relation.ml_relation.transform
    transform.transformer.name = transform.transformer.uid = _GATEWAY
    transform.transformer.type = proto.MlOperator.OPERATOR_TYPE_TRANSFORMER
    transform.params.params["request"].string = json.dumps(fields)
    _set_rows(transform.input, rows)
    return relation


def _mapped(rows: Any, function: Command) -> Any:  # noqa: ANN401
    """Returns a mapInArrow that only carries the function, and never runs."""
    relation = proto.Relation()
    _set_rows(relation.map_partitions.input, rows)
    # Otherwise the analyser may move it into a projection.
    relation.map_partitions.func.deterministic = True
    udf = relation.map_partitions.func.python_udf
    udf.output_type.struct.SetInParent()
    udf.eval_type = _MAP_IN_ARROW
    udf.command = cloudpickle.dumps((function.start, None, function.reader, function.writer))
    udf.python_ver = f"{sys.version_info.major}.{sys.version_info.minor}"
    return relation


def _set_rows(relation: Any, rows: Any) -> None:  # noqa: ANN401
    if rows is None:
        relation.local_relation.schema = "none int"
    else:
        relation.CopyFrom(rows)


def _translated(error: SparkConnectGrpcException) -> CollectiveError | None:
    """Spark puts the class of an exception that it does not know before the message."""
    message = error._message or ""
    if re.search(r"Unsupported .* io\.sparknccl\.", message):
        return CollectiveError(
            "Cannot find the spark-nccl jar on the Connect server. Start the server with the"
            " bundle jar in --jars."
        )
    if "message exceeds maximum size" in message or "message larger than max" in message:
        return CollectiveError(
            "Cannot send this call over Spark Connect, which takes 128 MiB in one request. Pass"
            " large data as a DataFrame, and not inside the function."
        )
    name, _, rest = message.removeprefix("(").partition(") ")
    return _errors.from_java(name, rest, error.getStackTrace() or "")
