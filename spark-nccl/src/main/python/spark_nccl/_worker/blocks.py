"""Converts between pyarrow's arrays and the rank's blocks, whose layout BlockColumn.java gives."""

import struct
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike
from pyspark.sql import types as sql
from pyspark.sql.pandas.types import to_arrow_type

_HEADER = struct.Struct("<iii")


def arrow_type(kind: sql.DataType) -> pa.DataType:
    kind = stored(kind)
    if isinstance(kind, sql.StructType):
        return pa.struct([(field.name, arrow_type(field.dataType)) for field in kind])
    if isinstance(kind, sql.ArrayType):
        return pa.list_(arrow_type(kind.elementType))
    if isinstance(kind, sql.MapType):
        return pa.map_(arrow_type(kind.keyType), arrow_type(kind.valueType))
    return pa.int32() if isinstance(kind, sql.YearMonthIntervalType) else to_arrow_type(kind)


def stored(kind: sql.DataType) -> sql.DataType:
    return kind.sqlType() if isinstance(kind, sql.UserDefinedType) else kind


def read(schema: sql.StructType, blocks: Iterable[bytes]) -> pa.Table:
    """Takes at least one block. The table shares most of their memory."""
    kind = arrow_type(schema)
    batches = (_Reader(block, _columns(kind)).column(kind) for block in blocks)
    return pa.Table.from_batches([pa.RecordBatch.from_struct_array(rows) for rows in batches])


def write(rows: pa.StructArray) -> bytes:
    """Takes rows in the types of :func:`arrow_type`."""
    columns = list(_write(rows))
    header = b"".join(header for header, _ in columns)
    parts = [header, *(part for _, own in columns for part in own)]
    return b"".join(piece for part in parts for piece in (part, bytes(-len(part) % 64)))


class _Reader:
    def __init__(self, block: bytes, columns: int) -> None:
        self._block = pa.py_buffer(block)
        self._at = 0
        self._headers = _HEADER.iter_unpack(self._take(_HEADER.size * columns).to_pybytes())

    def column(self, kind: pa.DataType) -> pa.Array:
        rows, nulls, size = next(self._headers)
        buffers = [self._take((rows + 7) // 8) if nulls else None]
        if _has_offsets(kind):
            buffers.append(self._take(4 * (rows + 1)))
        data = self._take(size)
        if pa.types.is_null(kind):
            return pa.nulls(rows)
        if pa.types.is_nested(kind):
            children = [self.column(child) for child in _children(kind)]
            return pa.Array.from_buffers(kind, rows, buffers, nulls, children=children)
        if pa.types.is_boolean(kind):
            data = pa.py_buffer(np.packbits(np.frombuffer(data, np.uint8), bitorder="little"))
        elif pa.types.is_decimal(kind) and kind.precision <= 18:
            low = np.frombuffer(data, _short_decimal(kind)).astype(np.int64)
            data = pa.py_buffer(np.stack([low, low >> 63], axis=1))
        return pa.Array.from_buffers(kind, rows, [*buffers, data], nulls)

    def _take(self, size: int) -> pa.Buffer:
        part = self._block.slice(self._at, size)
        self._at += size + -size % 64
        return part


def _write(array: pa.Array) -> Iterator[tuple[bytes, list[bytes]]]:
    kind, parts, data, children = array.type, [], b"", []
    if array.null_count:
        valid = array.is_valid().to_numpy(zero_copy_only=False)
        parts.append(np.packbits(valid, bitorder="little").tobytes())
    if pa.types.is_struct(kind):
        children = array.flatten()
    elif _has_offsets(kind):
        lists = as_lists(array)
        parts.append(_values(offsets_of(lists)))
        if pa.types.is_nested(kind):
            children = [lists.flatten()]
        else:
            data = _values(lists.flatten())
    else:
        data = _values(array)
    yield _HEADER.pack(len(array), array.null_count, len(data)), [*parts, data]
    for child in children:
        yield from _write(child)


def offsets(lengths: ArrayLike) -> pa.Array:
    return pa.array(np.insert(np.cumsum(lengths, dtype=np.int64), 0, 0), pa.int32())


def offsets_of(lists: pa.Array) -> pa.Array:
    """Returns where each list starts in the result of ``flatten``."""
    return offsets(pc.list_value_length(lists).fill_null(0).to_numpy())


def as_maps(lists: pa.Array, path: str) -> pa.Array:
    """Takes lists of structs of a key and a value."""
    keys, values = lists.flatten().flatten()
    if keys.null_count:
        raise ValueError(f"Invalid null as a map's key in column `{path}`.")
    kind = pa.map_(keys.type, values.type)
    entries = pa.StructArray.from_arrays([keys, values], fields=list(kind.field(0).type))
    buffers = [lists.is_valid().buffers()[1], offsets_of(lists).buffers()[1]]
    return pa.Array.from_buffers(kind, len(lists), buffers, children=[entries])


def as_lists(array: pa.Array) -> pa.Array:
    """Views maps as lists of entries, and text as lists of bytes."""
    if pa.types.is_list(array.type):
        return array
    validity, starts, *rest = array.buffers()
    if pa.types.is_map(array.type):
        values = array.values
    else:
        data = rest[0] or pa.py_buffer(b"")
        values = pa.Array.from_buffers(pa.uint8(), data.size, [None, data])
    return pa.Array.from_buffers(
        pa.list_(values.type), len(array), [validity, starts], -1, array.offset, [values]
    )


def _values(array: pa.Array) -> bytes:
    kind = array.type
    if pa.types.is_null(kind) or not len(array):
        return bytes(len(array))
    if pa.types.is_boolean(kind):
        return _values(array.fill_null(False).cast(pa.uint8()))
    width = kind.bit_width // 8
    data = array.buffers()[1].slice(array.offset * width, len(array) * width)
    if pa.types.is_decimal(kind) and kind.precision <= 18:
        return np.frombuffer(data, np.int64)[::2].astype(_short_decimal(kind)).tobytes()
    return bytes(data)


def _short_decimal(kind: pa.DataType) -> np.dtype[Any]:
    return np.dtype(np.int32 if kind.precision <= 9 else np.int64)


def _has_offsets(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.binary()) or pa.types.is_list(kind) or pa.types.is_map(kind)


def _children(kind: pa.DataType) -> list[pa.DataType]:
    return [kind.field(i).type for i in range(kind.num_fields)]


def _columns(kind: pa.DataType) -> int:
    return 1 + sum(map(_columns, _children(kind)))
