"""Sends a Python function to the ranks, and brings back what it returns."""

import contextlib
import itertools
import os
import pickle
import socket
import sys
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import IO, Any, NamedTuple

from pyspark import cloudpickle
from pyspark.serializers import NoOpSerializer

from spark_nccl._errors import CollectiveError


class Command(NamedTuple):
    """What Spark's Python worker runs."""

    start: Callable[[int, Iterable[bytes]], list[bytes]]
    reader: object
    writer: object


def wrap(function: Callable[..., object], schema: str | None) -> Command:
    try:
        pickled = cloudpickle.dumps(function)
    except Exception as error:
        raise CollectiveError(
            f"Cannot pickle the function to send it to the ranks: {error}\nIt must not refer to"
            " a session, a DataFrame, a group, an open file or a lock."
        ) from error

    # These two travel as code, so they may use nothing of this package.
    def read(stream: IO[bytes]) -> Iterable[bytes]:
        # Spark's socket holds the input back until the function is acknowledged, which takes 40 ms.
        with contextlib.suppress(AttributeError, OSError):
            with socket.socket(fileno=os.dup(stream.fileno())) as own:
                own.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        return [*NoOpSerializer().load_stream(stream)]  # type: ignore[no-untyped-call]

    def start(partition: int, paths: Iterable[bytes]) -> list[bytes]:
        jar, address = (bytes(path).decode() for path in paths)
        sys.path.insert(0, jar)
        try:
            from spark_nccl._worker import main
        finally:
            sys.path.remove(jar)
        main.serve(address, pickled, schema)
        return []

    return Command(start, SimpleNamespace(load_stream=read), NoOpSerializer())


def results(parts: Iterable[bytes]) -> list[Any]:
    """Reads the parts of all ranks' pickles, each of which starts with its rank."""
    values = []
    for rank, (_, own) in enumerate(itertools.groupby(parts, lambda part: part[:4])):
        data = b"".join(part[4:] for part in own)
        try:
            values.append(pickle.loads(data))
        except Exception as error:
            raise CollectiveError(f"Cannot unpickle the result of rank {rank}: {error}") from error
    return values
