"""The driver's side of the library, as either kind of session reaches it."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar

from pyspark.sql import DataFrame

from spark_nccl._functions import Command

T = TypeVar("T")


class Server(Protocol):
    """Takes requests, which the JVM class ``Requests`` answers."""

    def open(self, call: str, **options: object) -> object:
        """Returns a group, or for "doctor" the reply that holds its report."""

    def ask(
        self,
        call: str,
        group: object = None,
        df: DataFrame | None = None,
        function: Command | None = None,
        **fields: object,
    ) -> Any:  # noqa: ANN401
        """Returns text or None, or a reply for :meth:`frame` or :meth:`parts`."""

    def frame(self, reply: Any, like: DataFrame | None = None) -> DataFrame:  # noqa: ANN401
        """Returns a DataFrame of this session, or else of that of ``like``."""

    def parts(self, reply: Any) -> Iterable[bytes]: ...  # noqa: ANN401

    def call(self, work: Callable[[], T]) -> T:
        """Runs work that waits for the library, with its errors and with Ctrl-C passed on."""

    def fit_metrics(self, estimator: Any) -> Any:  # noqa: ANN401
        """Returns those of the fit that an estimator has just made, as JSON, or None."""


def is_remote(thing: object) -> bool:
    """Whether a session or a DataFrame is Spark Connect's."""
    return type(thing).__module__.startswith("pyspark.sql.connect")


def of(spark: Any) -> Server:  # noqa: ANN401
    # A client of one kind may lack the packages that the other needs.
    if is_remote(spark):
        from spark_nccl._connect import ConnectServer

        return ConnectServer(spark)
    from spark_nccl._classic import ClassicServer

    return ClassicServer(spark)
