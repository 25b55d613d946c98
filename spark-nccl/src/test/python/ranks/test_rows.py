import datetime
import os
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql.types import ArrayType, Row, StructType

from spark_nccl import CollectiveError
from spark_nccl._worker import frames


def joined(group, df, *columns):
    """The columns' arrays from all ranks, in the order of the column id."""
    parts = group.run(df, lambda rank: [rank.numpy(name) for name in ("id", *columns)])
    ids, *arrays = (np.concatenate(same) for same in zip(*parts, strict=True))
    return [array[ids.argsort()] for array in arrays]


def test_numbers_arrays_and_vectors_keep_their_types(spark, group, source):
    df = spark.range(0, 100, 1, 4).selectExpr(
        "id",
        "id % 3 = 0 flag",
        "tinyint(id) small",
        "float(id) real",
        "cast(id / 4 as decimal(20, 2)) money",
        "array(int(id), int(-id)) pair",
    )
    df = source(df.withColumn("v", array_to_vector("pair")))
    ids = np.arange(100)
    pairs = np.stack([ids, -ids], 1)
    wanted = [ids % 3 == 0, np.int8(ids), np.float32(ids), ids / 4, np.int32(pairs), pairs * 1.0]
    found = joined(group, df, "flag", "SMALL", "real", "money", "pair", "v")
    for array, expected in zip(found, wanted, strict=True):
        np.testing.assert_array_equal(array, expected, strict=True)


def test_sparse_vectors_become_dense(spark, group, source):
    size = 50_000
    vectors = [Vectors.sparse(size, {i: 1.0, size - 1 - i: -i}) for i in range(5)]
    vectors += [Vectors.sparse(size, {}), Vectors.dense(np.arange(size))]
    df = source(spark.createDataFrame(enumerate(vectors), ["id", "v"]))
    np.testing.assert_array_equal(joined(group, df, "v")[0], [v.toArray() for v in vectors])


def test_many_blocks_are_joined_in_order(spark, group):
    df = spark.range(0, 30_000, 1, 3).selectExpr("id", "sequence(id, id + 63) x")

    def check(rank):
        ids = rank.numpy("id")
        np.testing.assert_array_equal(rank.numpy("x"), ids[:, None] + np.arange(64))
        return rank.count, bool((np.diff(ids) == 1).all())

    assert group.run(df, check) == [(30_000 // group.ranks, True)] * group.ranks


@pytest.mark.parametrize("rows", [1100, 5100])
def test_frames_are_cut_into_blocks_that_waste_no_heap(rows):
    """The JVM gives an array of 1.1 MB two regions of 1 MiB."""
    table = pa.table({"id": range(rows), "data": [bytes(1000)] * rows})
    batches = list(frames.cut(table))
    assert all(b.nbytes < 1 << 18 or 7 << 19 < b.nbytes < 1 << 22 for b in batches)
    assert pa.Table.from_batches(batches) == table


def test_a_wide_frame_stays_one_block():
    table = pa.table({str(i): np.zeros(100) for i in range(4000)})
    assert [len(batch) for batch in frames.cut(table)] == [100]


def test_a_rank_with_no_rows_has_the_width_and_the_type(spark, group, source):
    df = source(spark.range(0, 1, 1, 1).selectExpr("id", "array(1F, 2F, 3F) x"))
    found = group.run(df, lambda r: (r.numpy("x").shape, r.numpy("x").dtype, r.arrow().shape))
    empty = [((0, 3), np.float32, (0, 2))] * (group.ranks - 1)
    assert sorted(found, key=str) == [*empty, ((1, 3), np.float32, (1, 2))]


def test_bad_columns_are_named(spark, group, source):
    df = spark.range(0, 6, 1, 3).selectExpr(
        "nullif(id, 4) gap", "array(nullif(id, 4)) hole", "sequence(0, id div 4) ragged", "'a' s"
    )

    def errors(rank):
        for name in ("gap", "hole", "ragged", "s", "absent"):
            try:
                rank.numpy(name)
            except ValueError as error:
                yield str(error)

    found = "\n".join(sum(group.run(source(df), lambda rank: list(errors(rank))), []))
    for words in ("`gap`: it has a null", "`hole`: it has a null", "`ragged`: it has a row of"):
        assert words in found
    assert "`s` of type string" in found
    assert "`absent`: it names none of the columns [gap, hole, ragged, s]" in found


def test_every_type_goes_through_arrow_and_back(spark, group, source):
    values = [
        "id % 2 = 0",
        "tinyint(id)",
        "smallint(-id)",
        "float(id / 3)",
        "repeat('é', int(id % 4))",
        "binary(string(id))",
        "cast(-id / 8 as decimal(7, 3))",
        "cast(-id * 1e9 as decimal(18, 3))",
        "cast(-id * 1e20 as decimal(38, 3))",
        "date_add(date '2020-01-01', int(id))",
        "timestamp_micros(id * 1000000007)",
        "array(nullif(id, 3), 1)",
        "array(array(string(id)), null, array())",
        "map(string(id), array(id), 'k', null)",
        "named_struct('a', id, 'b', named_struct('c', string(id)))",
    ]
    columns = [f"if(id % 7 = {i % 7}, null, {value}) c{i}" for i, value in enumerate(values)]
    plain = spark.range(0, 40, 1, 3).selectExpr("id", *columns)
    df = source(plain)
    tables = group.run(df, lambda rank: rank.arrow())
    sparks = spark.createDataFrame(plain.collect(), plain.schema.toNullable()).toArrow()
    ours = pa.concat_tables(tables).sort_by("id")
    assert ours.to_pylist(maps_as_pydicts="strict") == sparks.to_pylist(maps_as_pydicts="strict")

    def in_slices(rank):
        return rank.arrow().to_batches(5)

    assert sorted(group.map_ranks(df, df.schema, in_slices).collect()) == plain.collect()
    wider = df.selectExpr("id", "cast(c13 as map<string,array<double>>) c13")
    cast = group.map_ranks(df.select("id", "c13"), wider.schema, in_slices)
    assert sorted(cast.collect()) == sorted(wider.collect())


def test_results_take_the_types_of_the_schema(spark, group):
    def frame(rank):
        return pd.DataFrame(
            {
                "text": pd.Categorical(["a", None]),
                "n": [rank.index, np.nan],
                "money": [1, 2],
                "at": [datetime.datetime(1970, 1, 1, 9), None],
                "xs": [np.arange(2), None],
                "pairs": [{"k": 1}, None],
                "part": [{"b": [1], "a": 2}, None],
            }
        )

    schema = "n int, text string, money decimal(5,1), at timestamp, xs array<float>,"
    schema += " pairs map<string,int>, part struct<a: short, b: array<double>>"
    rows = group.map_ranks(None, schema, frame).selectExpr("*", "unix_seconds(at)").drop("at")
    gaps = (None, None, Decimal(2), None, None, None, None)
    assert rows.collect() == [
        row
        for index in range(group.ranks)
        for row in [(index, "a", Decimal(1), [0, 1], {"k": 1}, (2, [1.0]), 0), gaps]
    ]


def test_nested_objects_in_pandas_are_cast_as_plain_columns_are(spark, groups):
    noon = datetime.datetime(2050, 7, 1, 12)
    schema = StructType.fromDDL("m map<string,timestamp>, s array<struct<a:int,b:string>>, d date")
    schema.add("vs", ArrayType(VectorUDT()))
    frame = pd.DataFrame(
        {
            "m": [{"k": noon}],
            "s": [[(1, "x"), Row(b="y", a=2), {"a": 3}, None]],
            "d": pd.to_datetime(["2020-01-02"]),
            "vs": [[Vectors.dense(1)]],
        }
    )
    session = spark.newSession()
    session.conf.set("spark.sql.session.timeZone", "America/Los_Angeles")
    rows = groups[1].map_ranks(session.range(1), schema, lambda rank: frame)
    assert rows.selectExpr("string(m['k'])", "s", "string(d)", "vs").first() == (
        "2050-07-01 12:00:00",
        [(1, "x"), (2, "y"), (3, None), None],
        "2020-01-02",
        [Vectors.dense(1)],
    )


@pytest.mark.parametrize("width", [1, 3_000_000])
def test_a_fork_changes_only_its_own_copy(spark, groups, width):
    def change_in_a_fork(rank):
        x = rank.numpy("x")
        if os.fork() == 0:
            x += 1
            sys.exit(7)
        x[0, 0] += 2
        return os.waitstatus_to_exitcode(os.wait()[1]), x.sum()

    df = spark.createDataFrame([(Vectors.sparse(width, {}),)], ["x"])
    assert groups[1].run(df, change_in_a_fork) == [(7, 2)]


def test_vectors_come_from_objects_and_from_lists(three):
    schema = StructType().add("v", VectorUDT())
    vectors = [Vectors.sparse(2, {1: 3}), None, Vectors.dense(1, 2)]

    def frames(rank):
        return [[pd.DataFrame({"v": vectors})], [], pa.table({"v": [None, [4, 5]]})][rank.index]

    found = [row.v for row in three.map_ranks(None, schema, frames).collect()]
    assert found == [*vectors, None, Vectors.dense(4, 5)]


@pytest.mark.parametrize(
    ("schema", "result", "words"),
    [
        ("n int", None, "Invalid result of type NoneType"),
        ("n int", pa.table({"m": [1]}), r"Invalid columns \['m'\]: the schema has \['n'\]"),
        ("n int", pa.table({"n": [2**40]}), "Invalid value in column `n` for int"),
        ("n int", pa.table({"n": [1.5]}), "Invalid value in column `n` for int"),
        ("n int", pa.table({"n": ["1"]}), "Invalid column `n` of type string"),
        ("n int not null", pa.table({"n": [1, None]}), "Invalid null in column `n`"),
        ("n float", pa.table({"n": [1e300]}), "Invalid value in column `n` for float"),
        ("m map<int,int>", pd.DataFrame({"m": [{1: 1.7}]}), "column `m.value` for int"),
        ("s struct<a:int>", pd.DataFrame({"s": [{"b": 1}]}), "Invalid value {'b': 1} in"),
        ("n decimal(2,0)", pa.table({"n": [100]}), "column `n`"),
    ],
)
def test_results_that_do_not_fit_the_schema_are_refused(groups, schema, result, words):
    with pytest.raises(CollectiveError, match=words):
        groups[1].map_ranks(None, schema, lambda rank: result)
