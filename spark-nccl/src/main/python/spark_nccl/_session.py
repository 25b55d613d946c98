"""Puts the wheel's jar on a classic session's class path."""

import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from spark_nccl import _cuda

_JARS = "spark.nccl.python.jars"
_LIBRARIES = "SPARK_NCCL_LIBRARY_PATH"
_everywhere = False


def configure(
    builder: SparkSession.Builder, jars: Iterable[str | os.PathLike[str]] = ()
) -> SparkSession.Builder:
    """Adds the library to whatever ``spark.jars`` the session will have, and returns the builder.

    Call it before the session starts. It also adds cuDF, if ``python -m spark_nccl --fetch-cudf``
    has fetched that. Imported from the jar itself, the package has no jar to add.

    :param jars: more jars
    """
    _watch_contexts()
    earlier = str(builder._options.get(_JARS, ""))
    return builder.config(_JARS, _joined(earlier, *(os.fspath(jar) for jar in jars)))


def add_to_every_context() -> None:
    """Adds the library to the context that is running, and to all that start later."""
    global _everywhere
    _everywhere = True
    context = getattr(_watch_contexts(), "_active_spark_context", None)
    if context is not None:
        for jar in _load(context._jvm, context._conf._jconf, ""):
            context._jsc.addJar(jar)


@functools.cache
def _watch_contexts() -> Any:  # noqa: ANN401
    """Only the JVM knows what spark-defaults.conf and spark-submit's options have made of the jars.

    So ours are added between its start and the context's.
    """
    try:
        from pyspark import SparkContext
    except ImportError:
        # This PySpark is a Connect client alone.
        return None
    initialize = SparkContext._initialize_context

    def with_jars(context: SparkContext, conf: Any) -> Any:  # noqa: ANN401
        if _everywhere or conf.contains(_JARS):
            added = _load(context._jvm, conf, conf.get(_JARS, ""))
            conf.set("spark.jars", _joined(conf.get("spark.jars", ""), *added))
            conf.setIfMissing(f"spark.executorEnv.{_LIBRARIES}", _library_path())
        return initialize(context, conf)

    SparkContext._initialize_context = with_jars  # type: ignore[method-assign,assignment]
    return SparkContext


def _load(jvm: Any, conf: Any, more: str) -> list[str]:  # noqa: ANN401
    """Puts jars on the driver's class path, and returns those that the executors need."""
    loader = jvm.java.lang.Thread.currentThread().getContextClassLoader()
    utils, dependencies = jvm.org.apache.spark.util.Utils, jvm.org.apache.spark.util.DependencyUtils

    def add(jar: str) -> str:
        loader.addURL(jvm.java.io.File(utils.resolveURI(jar).getPath()).toURI().toURL())
        return jar

    added = []
    if more:
        # As spark-submit treats its own.
        hadoop = jvm.org.apache.spark.deploy.SparkHadoopUtil.get().newConfiguration(conf)
        added.append(dependencies.resolveGlobPaths(more, hadoop))
        folder = utils.createTempDir()
        for jar in dependencies.downloadFileList(added[0], folder, conf, hadoop).split(","):
            add(jar)
    cuda = _cuda.major()
    for jar, resource in (
        (_cuda.bundle(cuda), "io/sparknccl/Communicator.class"),
        (_cuda.cudf(cuda), "ai/rapids/cudf/Cuda.class"),
    ):
        # A copy that the user has given wins. The RAPIDS Accelerator refuses a second cuDF.
        found = loader.getResource(resource)
        if jar is not None and jar.exists() and (found is None or _is_in(found, jar)):
            added.append(add(str(jar)))
    jvm.java.lang.System.setProperty(_LIBRARIES, _library_path())
    return added


def _is_in(resource: Any, jar: Path) -> bool:  # noqa: ANN401
    """Whether this process's earlier context has already added the jar."""
    return bool(resource.toURI().getSchemeSpecificPart().startswith(f"file:{jar}!"))


def _library_path() -> str:
    given = os.environ.get(_LIBRARIES, "").split(os.pathsep)
    return os.pathsep.join(filter(None, [*given, *map(str, _cuda.homes())]))


def _joined(*lists: str) -> str:
    return ",".join(dict.fromkeys(jar for each in lists for jar in each.split(",") if jar))
