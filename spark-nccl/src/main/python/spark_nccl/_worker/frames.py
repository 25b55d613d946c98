"""Takes the tables and frames that a function returns."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import types as sql

from spark_nccl._worker import blocks
from spark_nccl._worker.casts import Casts
from spark_nccl._worker.link import Link

# Just under 4 MiB with a header; BlockSizes.java says why.
_BLOCK_BYTES = 15 << 18
_NESTED = sql.StructType, sql.ArrayType, sql.MapType, sql.UserDefinedType


def to_blocks(result: object, schema: sql.StructType, link: Link) -> Iterator[bytes]:
    casts = Casts(link)
    for frame in result if isinstance(result, (list, tuple, Iterator)) else [result]:
        for batch in cut(_table(frame, schema, casts)):
            yield blocks.write(casts.conform(batch.to_struct_array(), schema, ""))


def cut(table: pa.Table) -> Iterator[pa.RecordBatch]:
    """Cuts full blocks, and the rest into ones so small that the JVM packs them beside others."""
    rows = max(1, _BLOCK_BYTES * len(table) // max(1, table.nbytes))
    # Every block pads every column, which would outweigh the gain in a wide table.
    few = rows if table.num_columns > 256 else max(1, rows // 16)
    for batch in table.to_batches(rows) if len(table) else []:
        step = rows if len(batch) == rows else few
        yield from (batch.slice(start, step) for start in range(0, len(batch), step))


def _table(frame: Any, schema: sql.StructType, casts: Casts) -> pa.Table:  # noqa: ANN401
    if isinstance(frame, (pa.Table, pa.RecordBatch)):
        return frame if isinstance(frame, pa.Table) else pa.Table.from_batches([frame])
    pandas: Any = sys.modules.get("pandas")
    if pandas is None or not isinstance(frame, pandas.DataFrame):
        raise TypeError(
            f"Invalid result of type {type(frame).__name__}: return a pyarrow table, a pandas"
            " frame, or a list of them, which may be empty."
        )
    names = list(map(str, frame.columns))
    if list(frame.columns) == list(range(len(schema))):
        names = schema.names
    kinds, columns = {field.name: field.dataType for field in schema}, []
    for index, name in enumerate(names):
        series, kind = frame.iloc[:, index], kinds.get(name)
        if kind is not None and series.dtype == object and isinstance(kind, _NESTED):
            values = [None if gap else v for v, gap in zip(series, series.isna(), strict=True)]
            columns.append(_from_objects(values, kind, name, casts))
        else:
            columns.append(_inferred(series, name))
    return pa.table(columns, names=names)


def _from_objects(values: Sequence[Any], kind: sql.DataType, path: str, casts: Casts) -> pa.Array:
    """Only the innermost values are left to pyarrow, which would cut 1.7 to 1 for a given type."""
    target, present = blocks.arrow_type(kind), [value for value in values if value is not None]
    if isinstance(kind, sql.UserDefinedType):
        if any(hasattr(value, "__UDT__") for value in present):
            return pa.array([None if v is None else kind.serialize(v) for v in values], target)
        return casts.conform(_inferred(values, path, nan_is_null=False), kind, path)
    gaps = pa.array([value is None for value in values], pa.bool_())
    if isinstance(kind, sql.StructType):
        rows = [_fields(value, kind, path) for value in values]
        fields = [
            _from_objects([row[i] for row in rows], field.dataType, f"{path}.{field.name}", casts)
            for i, field in enumerate(kind)
        ]
        return pa.StructArray.from_arrays(fields, fields=list(target), mask=gaps)
    if isinstance(kind, sql.MapType):
        entry = sql.StructType().add("key", kind.keyType).add("value", kind.valueType)
        pairs = [v if not isinstance(v, Mapping) else list(v.items()) for v in values]
        return blocks.as_maps(_from_objects(pairs, sql.ArrayType(entry), path, casts), path)
    if isinstance(kind, sql.ArrayType) and isinstance(kind.elementType, _NESTED):
        if any(isinstance(v, (str, bytes, Mapping)) or not hasattr(v, "__len__") for v in present):
            raise TypeError(f"Invalid value in column `{path}`: it is no list.")
        flat = _from_objects([e for v in present for e in v], kind.elementType, path, casts)
        offsets = blocks.offsets([0 if value is None else len(value) for value in values])
        return pa.ListArray.from_arrays(offsets, flat, mask=gaps)
    return casts.conform(_inferred(values, path), kind, path)


def _fields(value: object, kind: sql.StructType, path: str) -> Sequence[object]:
    named = value.asDict() if isinstance(value, sql.Row) and "__fields__" in vars(value) else value
    if named is None:
        return [None] * len(kind)
    if isinstance(named, Mapping) and named.keys() <= set(kind.names):
        return [named.get(name) for name in kind.names]
    if isinstance(named, (tuple, list)) and len(named) == len(kind):
        return named
    raise ValueError(f"Invalid value {value!r:.200} in column `{path}` for {kind.simpleString()}.")


def _inferred(values: object, path: str, nan_is_null: bool = True) -> pa.Array:
    try:
        array = pa.array(values, from_pandas=nan_is_null)
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise ValueError(f"Invalid value in column `{path}`: {error}") from None
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
