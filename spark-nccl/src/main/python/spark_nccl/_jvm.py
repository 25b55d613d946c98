"""Finds the library in the driver's JVM, and calls it."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from py4j.java_gateway import JavaClass
from py4j.protocol import Py4JError, Py4JJavaError
from pyspark import SparkContext

from spark_nccl import _errors, _progress
from spark_nccl._errors import CollectiveError

T = TypeVar("T")


def library() -> Any:  # noqa: ANN401
    """Returns the JVM's package ``io.sparknccl``, or says how to get it there."""
    package = _view().io.sparknccl
    if not isinstance(package.spark.SparkCollectives, JavaClass):
        raise CollectiveError(
            "Cannot find the spark-nccl jar. Restart Python, and make its first session from"
            " spark_nccl.configure(SparkSession.builder), or pass the bundle jar with --jars."
        )
    return package


def api() -> Any:  # noqa: ANN401
    """Returns the class through which Python reaches what is not public."""
    return _view().io.sparknccl.internal.python.PythonApi


def current_thread() -> Any:  # noqa: ANN401
    """Returns the one JVM thread from which PySpark serves the calling Python thread."""
    return _view().java.lang.Thread.currentThread()


def call(work: Callable[[], T]) -> T:
    """Runs a call into the library, which an interruption here ends there."""
    thread = current_thread()
    try:
        with _interruptible(thread), _progress.shown(lambda: api().statusOf(thread)):
            return work()
    except Py4JJavaError as error:
        cause = error.java_exception
        stack = _view().org.apache.spark.util.Utils.exceptionString(cause)
        found = _errors.from_java(cause.getClass().getName(), cause.getMessage() or "", stack)
        if found is None:
            raise
    # Outside the handler, so that Py4J's long exception is not shown as the context.
    raise found


@contextlib.contextmanager
def _interruptible(thread: Any) -> Iterator[None]:  # noqa: ANN401
    # PySpark's handler calls the JVM through the connection that is waiting for our call, which
    # breaks both. So it runs only once that wait has ended.
    handler = signal.getsignal(signal.SIGINT)
    deferred = threading.current_thread() is threading.main_thread() and getattr(
        handler, "__module__", ""
    ).startswith("pyspark.")
    try:
        if deferred:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        yield
    except KeyboardInterrupt:
        _interrupt(thread)
        if deferred and callable(handler):
            with contextlib.suppress(Py4JError):
                handler(signal.SIGINT, None)
        raise
    finally:
        if deferred:
            signal.signal(signal.SIGINT, handler)


def _interrupt(thread: Any) -> None:  # noqa: ANN401
    # Py4J has just closed its connections, and the JVM may close the first new ones with them.
    for _ in range(20):
        with contextlib.suppress(Py4JError):
            # A thread that still serves us was idle, and would fail our next job instead.
            if not thread.equals(current_thread()):
                thread.interrupt()
            return
        time.sleep(0.05)


def _view() -> Any:  # noqa: ANN401
    if SparkContext._active_spark_context is None:
        raise CollectiveError(
            "Cannot find a Spark session. Start one first:"
            " spark_nccl.configure(SparkSession.builder).getOrCreate()."
        )
    return SparkContext._jvm
