"""Sends a Python function to the ranks, and brings back what it returns and prints."""

import contextlib
import itertools
import os
import pickle
import socket
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from types import SimpleNamespace
from typing import IO, Any

from py4j.protocol import Py4JError
from pyspark import SparkContext, cloudpickle
from pyspark.rdd import _load_from_socket, _wrap_function
from pyspark.serializers import NoOpSerializer

from spark_nccl import _jvm
from spark_nccl._errors import CollectiveError

_INTERVAL = 0.25


def wrap(context: SparkContext, function: Callable[..., object], schema: str | None) -> Any:  # noqa: ANN401
    """Returns the JVM's object for a function."""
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

    return _wrap_function(context, start, SimpleNamespace(load_stream=read), NoOpSerializer())


def results(server: object) -> list[Any]:
    """Reads the parts of all ranks' pickles, each of which starts with its rank."""
    parts = list(_load_from_socket(server, NoOpSerializer()))
    values = []
    for rank, (_, own) in enumerate(itertools.groupby(parts, lambda part: part[:4])):
        data = b"".join(part[4:] for part in own)
        try:
            values.append(pickle.loads(data))
        except Exception as error:
            raise CollectiveError(f"Cannot unpickle the result of rank {rank}: {error}") from error
    return values


@contextlib.contextmanager
def output_shown() -> Iterator[None]:
    """Prints what the ranks of this thread's call print, as it comes."""
    api, caller = _jvm.api(), _jvm.current_thread()
    screen, ended = sys.stdout, threading.Event()

    def show() -> None:
        with contextlib.suppress(Py4JError):
            if text := api.takeOutputOf(caller):
                print(text, end="", file=screen, flush=True)

    def follow() -> None:
        while not ended.wait(_INTERVAL):
            show()

    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    try:
        yield
    finally:
        ended.set()
        follower.join(1)
        show()
