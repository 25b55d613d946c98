"""Gives pyarrow's arrays the types of a Spark schema, and refuses what would lose a value."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types as sql

from spark_nccl._worker import blocks
from spark_nccl._worker.link import Link

_is = pa.types


class Casts:
    def __init__(self, link: Link) -> None:
        self._link = link

    def conform(self, array: pa.Array, wanted: sql.DataType, path: str) -> pa.Array:
        kind, target, given = blocks.stored(wanted), blocks.arrow_type(wanted), array.type
        if given == target:
            return array
        if array.null_count == len(array):
            return pa.nulls(len(array), target)
        if _is.is_dictionary(given):
            return self.conform(array.dictionary_decode(), wanted, path)
        gaps = array.is_null() if array.null_count else None
        lists = _is.is_list(given) or _is.is_large_list(given) or _is.is_fixed_size_list(given)
        if isinstance(kind, sql.StructType) and _is.is_struct(given):
            fields = [
                self.conform(child, field.dataType, (path and path + ".") + field.name)
                for child, field in zip(_fields(array, kind, path), kind, strict=True)
            ]
            return pa.StructArray.from_arrays(fields, fields=list(target), mask=gaps)
        if lists and wanted.simpleString() == "vector":
            values = self.conform(array, sql.ArrayType(sql.DoubleType()), path)
            dense = pa.array(np.ones(len(array), np.int8))
            fields = [dense, *(pa.nulls(len(array), target.field(i).type) for i in (1, 2)), values]
            return pa.StructArray.from_arrays(fields, fields=list(target), mask=gaps)
        if lists and isinstance(kind, sql.ArrayType):
            values = self.conform(array.flatten(), kind.elementType, path)
            return pa.ListArray.from_arrays(blocks.offsets_of(array), values, mask=gaps)
        if isinstance(kind, sql.MapType) and _is.is_map(given):
            names = given.key_field.name, given.item_field.name
            entry = sql.StructType().add(names[0], kind.keyType).add(names[1], kind.valueType)
            entries = self.conform(blocks.as_lists(array), sql.ArrayType(entry), path)
            return blocks.as_maps(entries, path)
        is_day = _is.is_timestamp(given) and not given.tz and _is.is_date(target)
        if not is_day and (_is.is_nested(given) or _family(given) != _family(target)):
            raise TypeError(
                f"Invalid column `{path}` of type {given}: the schema says {wanted.simpleString()}."
            )
        try:
            return self._cast(array, target)
        except (pa.ArrowException, OverflowError) as error:
            raise ValueError(
                f"Invalid value in column `{path}` for {wanted.simpleString()}: {error}"
            ) from None

    def _cast(self, array: pa.Array, target: pa.DataType) -> pa.Array:
        if _is.is_timestamp(target) and bool(target.tz) != bool(array.type.tz):
            # Arrow knows neither all of Spark's names for zones, nor their rules after 2037.
            micros = array.cast(pa.timestamp("us", array.type.tz)).view(pa.int64()).fill_null(0)
            data = self._link.exchange("rezone", micros.to_numpy().tobytes(), local=bool(target.tz))
            gaps = array.is_null().to_numpy(zero_copy_only=False)
            return pa.array(np.frombuffer(data[1], np.int64), mask=gaps).view(target)
        if _is.is_decimal(target) and _is.is_integer(array.type):
            # Arrow asks for room for every value of the integer's type.
            array = array.cast(pa.decimal128(20, 0))
        cast = array.cast(target, safe=not _is.is_floating(target))
        if _is.is_float64(array.type) and _is.is_floating(target):
            if pc.any(pc.and_(pc.is_finite(array), pc.is_inf(cast))).as_py():
                raise OverflowError("it is too large.")
        return cast


def _family(kind: pa.DataType) -> str:
    """A value is cast only within its family."""
    if _is.is_integer(kind) or _is.is_floating(kind) or _is.is_decimal(kind):
        return "number"
    name = str(kind)
    return next(
        (w for w in ("string", "binary", "date", "timestamp", "duration") if w in name), name
    )


def _fields(array: pa.StructArray, kind: sql.StructType, path: str) -> list[pa.Array]:
    names, children = [field.name for field in array.type], array.flatten()
    if names == kind.names:
        return list(children)
    if sorted(names) != sorted(set(kind.names)):
        place = f"fields of `{path}`" if path else "columns"
        raise ValueError(f"Invalid {place} {names}: the schema has {kind.names}.")
    return [children[names.index(name)] for name in kind.names]
