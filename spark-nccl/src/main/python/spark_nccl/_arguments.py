"""Checks the types of arguments, which the JVM would report in its own terms."""

import contextlib
import datetime
import operator
from collections.abc import Iterable
from typing import Any, NoReturn

from pyspark.sql import Column, DataFrame

Columns = str | Column | Iterable[str | Column]

_INT = range(-(2**31), 2**31)


def whole(name: str, value: Any) -> int:  # noqa: ANN401
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        refuse(name, value, "a whole number")
    if operator.index(value) not in _INT:
        raise ValueError(f"Invalid {name} {value}: it does not fit 32 bits.")
    return operator.index(value)


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        refuse(name, value, "a string")
    return value


def frame(name: str, value: object) -> DataFrame:
    if not isinstance(value, DataFrame):
        refuse(name, value, "a Spark DataFrame")
    return value


def seconds(name: str, value: Any) -> float:  # noqa: ANN401
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    with contextlib.suppress(TypeError, ValueError):
        return float(value)
    refuse(name, value, "a number of seconds, or a timedelta")


def columns(name: str, values: Iterable[object]) -> list[str | Column]:
    """Takes names, columns, and lists of either."""
    found: list[str | Column] = []
    for value in values:
        if isinstance(value, (str, Column)):
            found.append(value)
        elif isinstance(value, Iterable) and not isinstance(value, (bytes, dict)):
            found += columns(name, value)
        else:
            refuse(name, value, "names, columns or lists of them")
    return found


def named(df: DataFrame, chosen: list[str | Column]) -> tuple[DataFrame, list[str]]:
    """Returns a DataFrame in which the columns have names, and those names."""
    names = [column for column in chosen if isinstance(column, str)]
    if len(names) == len(chosen):
        return df, names
    df = df.select(*chosen)
    return df, ["`" + name.replace("`", "``") + "`" for name in df.columns]


def refuse(name: str, value: object, wanted: str) -> NoReturn:
    raise TypeError(f"Invalid {name} of type {type(value).__name__}: pass {wanted}.")
