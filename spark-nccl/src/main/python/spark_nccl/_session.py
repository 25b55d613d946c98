"""Puts the wheel's jar on a session's class path."""

import os
from collections.abc import Iterable
from pathlib import Path

from pyspark.sql import SparkSession


def configure(
    builder: SparkSession.Builder, jars: Iterable[str | os.PathLike[str]] = ()
) -> SparkSession.Builder:
    """Adds the library to ``spark.jars``, and returns the builder.

    Call it before this process starts its first session, and after setting ``spark.jars`` yourself.
    Imported from the jar itself, the package has no jar to add.

    :param jars: more jars, such as cuDF's for a GPU
    """
    own = sorted(Path(__file__).with_name("jars").glob("*.jar"))
    earlier = str(builder._options.get("spark.jars", "")).split(",")
    every = dict.fromkeys([*earlier, *map(str, own), *(os.fspath(jar) for jar in jars)])
    joined = ",".join(filter(None, every))
    return builder.config("spark.jars", joined) if joined else builder
