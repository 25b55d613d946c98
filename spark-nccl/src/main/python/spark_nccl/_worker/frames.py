"""Gives a function's tables the types of its schema."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types as sql

from spark_nccl._worker import blocks

_BLOCK_BYTES = 4 << 20
_is = pa.types

# A value is cast only within its family.
_FAMILIES = [
    (_is.is_integer, _is.is_floating, _is.is_decimal),
    (_is.is_string, _is.is_large_string, _is.is_string_view),
    (_is.is_binary, _is.is_large_binary, _is.is_binary_view, _is.is_fixed_size_binary),
    (_is.is_date,),
    (_is.is_timestamp,),
    (_is.is_duration,),
    (_is.is_boolean,),
]


def to_blocks(result: object, schema: sql.StructType, zone: str) -> Iterator[bytes]:
    """:param zone: of timestamps that have none"""
    for frame in result if isinstance(result, (list, tuple, Iterator)) else [result]:
        table = _table(frame, schema)
        rows = max(1, _BLOCK_BYTES * len(table) // max(1, table.nbytes))
        for batch in table.to_batches(rows) if len(table) else []:
            yield blocks.write(_conform(batch.to_struct_array(), schema, "", zone))


def _table(frame: Any, schema: sql.StructType) -> pa.Table:  # noqa: ANN401
    if isinstance(frame, (pa.Table, pa.RecordBatch)):
        return pa.table(frame)
    pandas: Any = sys.modules.get("pandas")
    if pandas is None or not isinstance(frame, pandas.DataFrame):
        raise TypeError(
            f"Invalid result of type {type(frame).__name__}: return a pyarrow table, a pandas"
            " frame, or a list of them, which may be empty."
        )
    names = list(frame.columns)
    if names == list(range(len(schema))):
        names = schema.names
    kinds = {field.name: field.dataType for field in schema}
    columns = [_column(frame.iloc[:, i], str(n), kinds.get(n)) for i, n in enumerate(names)]
    return pa.table(columns, names=list(map(str, names)))


def _column(series: Any, name: str, kind: sql.DataType | None) -> pa.Array:  # noqa: ANN401
    try:
        if isinstance(kind, sql.UserDefinedType) and any(hasattr(v, "__UDT__") for v in series):
            values = [None if value is None else kind.serialize(value) for value in series]
            return pa.array(values, blocks.arrow_type(kind))
        # Left to itself, pyarrow takes a dictionary for a struct.
        maps = kind is not None and "map<" in kind.simpleString()
        return pa.array(series, blocks.arrow_type(kind) if kind and maps else None)
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise ValueError(f"Invalid value in column `{name}`: {error}") from None


def _conform(array: pa.Array, wanted: sql.DataType, path: str, zone: str) -> pa.Array:
    kind, target, given = blocks.stored(wanted), blocks.arrow_type(wanted), array.type
    if given == target:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), target)
    if _is.is_dictionary(given):
        return _conform(array.dictionary_decode(), wanted, path, zone)
    mask = array.is_null() if array.null_count else None
    are_lists = _is.is_list(given) or _is.is_large_list(given) or _is.is_fixed_size_list(given)
    if isinstance(kind, sql.StructType) and _is.is_struct(given):
        children = _fields(array, kind, path)
        prefix = path and path + "."
        fields = [
            _conform(child, field.dataType, prefix + field.name, zone)
            for child, field in zip(children, kind, strict=True)
        ]
        return pa.StructArray.from_arrays(fields, fields=list(target), mask=mask)
    if wanted.simpleString() == "vector" and are_lists:
        values = _conform(array, sql.ArrayType(sql.DoubleType()), path, zone)
        dense = pa.array(np.ones(len(array), np.int8))
        unused = [pa.nulls(len(array), target.field(i).type) for i in (1, 2)]
        return pa.StructArray.from_arrays([dense, *unused, values], fields=list(target), mask=mask)
    if isinstance(kind, sql.ArrayType) and are_lists:
        values = _conform(array.flatten(), kind.elementType, path + ".element", zone)
        return pa.ListArray.from_arrays(_offsets(array), values, mask=mask)
    if isinstance(kind, sql.MapType) and _is.is_map(given):
        lists = blocks.as_lists(array)
        keys, values = lists.flatten().flatten()
        keys = _conform(keys, kind.keyType, path + ".key", zone)
        values = _conform(values, kind.valueType, path + ".value", zone)
        return pa.MapArray.from_arrays(_offsets(lists), keys, values, mask=mask)
    if not any(all(any(f(t) for f in tests) for t in (given, target)) for tests in _FAMILIES):
        raise TypeError(
            f"Invalid column `{path}` of type {given}: the schema says {wanted.simpleString()}."
        )
    try:
        return _cast(array, target, zone)
    except pa.ArrowException as error:
        raise ValueError(
            f"Invalid value in column `{path}` for {wanted.simpleString()}: {error}"
        ) from None


def _fields(array: pa.StructArray, kind: sql.StructType, path: str) -> list[pa.Array]:
    names, children = [field.name for field in array.type], array.flatten()
    if names == kind.names:
        return list(children)
    if sorted(names) != sorted(set(kind.names)):
        place = f"fields of `{path}`" if path else "columns"
        raise ValueError(f"Invalid {place} {names}: the schema has {kind.names}.")
    return [children[names.index(name)] for name in kind.names]


def _offsets(lists: pa.Array) -> pa.Array:
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    return pa.array(np.concatenate([[0], lengths.cumsum()]), pa.int32())


def _cast(array: pa.Array, target: pa.DataType, zone: str) -> pa.Array:
    if _is.is_timestamp(target) and target.tz and not array.type.tz:
        array = pc.assume_timezone(array, zone, ambiguous="earliest")
    elif _is.is_timestamp(target) and array.type.tz and not target.tz:
        array = pc.local_timestamp(array.cast(pa.timestamp(array.type.unit, zone)))
    elif _is.is_decimal(target) and _is.is_integer(array.type):
        # Arrow asks for room for every value of the integer's type.
        array = array.cast(pa.decimal128(20, 0))
    return array.cast(target, safe=not _is.is_floating(target))
