"""Runs one call's function in a worker."""

import contextlib
import json
import os
import pickle
from collections.abc import Iterator

from pyspark import cloudpickle
from pyspark.sql.types import StructType

from spark_nccl._errors import CollectiveError
from spark_nccl._worker import cleaning, cuda, failure, output
from spark_nccl._worker.launcher import Launcher
from spark_nccl._worker.link import Fields, Link
from spark_nccl._worker.rank import Rank

# The JVM gives an array of just over 4 MiB up to twice that.
_PART_BYTES = (4 << 20) - 64


def serve(address: str, function: bytes, schema: str | None) -> None:
    """:param schema: of the function's rows, as JSON, or None if it returns a value"""
    try:
        link = Link(address)
        facts = link.ask("hello", pid=os.getpid(), group=os.getpgrp())
    except (FileNotFoundError, ConnectionError, CollectiveError):
        # The call has usually ended already, and Spark discards a worker that raises.
        return
    launcher = Launcher(link, None if facts["gpu"] < 0 else facts["gpu"])
    failed = False
    try:
        # Every library starts on GPU 0, and a function that uses none should pay for no context.
        if launcher.gpu:
            cuda.use(launcher.gpu)
        with output.relayed(link, facts["rank"]), _ending_forks(link):
            parts = _parts(pickle.loads(function)(Rank(launcher, facts)), schema, link, facts)
        link.ask("result", size=sum(map(len, parts)))
        while parts:
            link.tell("part", parts.pop(0))
        link.finish("part")
    except BaseException as error:
        failed = True
        failure.report(link, error)
        cleaning.end_if_busy()
    launcher.close()
    cleaning.clean_up(launcher.gpu, failed)


@contextlib.contextmanager
def _ending_forks(link: Link) -> Iterator[None]:
    """A fork that left the function would go on as a second worker on the same sockets."""
    status = 0
    try:
        yield
    except BaseException as error:
        code = error.code if isinstance(error, SystemExit) else 1
        status = code if isinstance(code, int) else int(code is not None)
        raise
    finally:
        if not link.is_own():
            os._exit(status)


def _parts(result: object, schema: str | None, link: Link, facts: Fields) -> list[bytes]:
    if schema is not None:
        from spark_nccl._worker import frames

        rows = StructType.fromJson(json.loads(schema))
        return list(frames.to_blocks(result, rows, link))
    try:
        data = memoryview(cloudpickle.dumps(result))
    except Exception as error:
        raise CollectiveError(f"Cannot pickle the function's result: {error}") from error
    rank = facts["rank"].to_bytes(4, "big")
    return [rank + data[at : at + _PART_BYTES] for at in range(0, len(data), _PART_BYTES)]
