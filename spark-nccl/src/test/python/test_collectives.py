import signal
import threading
import time
from datetime import timedelta

import pytest
from pyspark.errors import IllegalArgumentException
from pyspark.ml.linalg import Vectors
from pyspark.sql.functions import col, udf

from spark_nccl import CollectiveError, SparkCollectives, _jvm, doctor

COUNTS = "rank int, own long, total long"


@pytest.fixture
def group(spark):
    with SparkCollectives(spark, ranks=2, timeout=30) as group:
        yield group


def test_all_reduce_and_all_gather(spark, group):
    df = spark.createDataFrame([(1, Vectors.dense(1, 2)), (3, Vectors.dense(5, 0))], ["n", "v"])
    assert group.all_reduce(df, "avg", "n", "v").first() == (2.0, Vectors.dense(3, 1))
    everywhere = group.all_gather(df.select("n"))
    assert [row.n for row in everywhere.collect()] == [1, 3, 1, 3]
    SparkCollectives.release(everywhere)
    with pytest.raises(Exception, match="it was released"):
        everywhere.count()


def test_reduce_by_key(spark, group):
    df = spark.range(0, 6, 1, 2).selectExpr("id % 2 parity", "id < 4 low", "id")
    assert sorted(group.reduce_by_key(df, "parity", "avg", "id").collect()) == [(0, 2), (1, 3)]
    both = group.reduce_by_key(df, ("low", "parity"), "max", "id")
    assert sorted(both.collect()) == [(False, 0, 4), (False, 1, 5), (True, 0, 2), (True, 1, 3)]


def test_aggregate_and_explain(spark, group):
    query = spark.range(6).selectExpr("id % 2 parity", "id").groupBy("parity").avg("id")
    assert sorted(group.aggregate(query).collect()) == [(0, 2), (1, 3)]
    assert (group.last_metrics() is None) == (group.backend == "tcp")
    assert "The GPUs compute avg(id) for each parity" in group.explain(query)


def test_all_reduce_by_position(spark, group):
    df = spark.range(0, 6, 1, 3).selectExpr("id", "nullif(id, 1) gaps")
    assert group.all_reduce_by_position(df, "sum", "id", "gaps").collect() == [(6, 6), (9, 8)]
    with pytest.raises(IllegalArgumentException, match="has 1 row and partition 1 has 2 rows"):
        group.all_reduce_by_position(spark.range(0, 3, 1, 2), "sum", "id")


def test_a_cached_table_keeps_its_rows_until_uncache(spark, group):
    now = "bigint(reflect('java.lang.System', 'nanoTime')) t"
    table = group.cache(spark.range(0, 4, 1, 2).selectExpr("id", now))
    rows = table.collect()
    assert group.all_reduce(table.filter("id < 2"), "max", "t").first().t == rows[1].t
    assert group.last_metrics().source == "cache"
    assert "no GPU" in group.last_metrics().source_reason
    group.uncache(table)
    assert table.first().t > rows[0].t


def test_map_ranks_takes_a_class_name_and_leaves_metrics(spark, group):
    assert group.last_metrics() is None
    for schema in (COUNTS, spark.createDataFrame([], COUNTS).schema):
        counts = group.map_ranks(spark.range(0, 5, 1, 2), schema, "io.sparknccl.examples.RowCounts")
        assert counts.collect() == [(0, 2, 5), (1, 3, 5)]
    metrics = group.last_metrics()
    assert [rank.bytes["collective"] for rank in metrics.ranks] == [8, 8]
    assert (metrics.call, group.ranks, group.backend) == ("mapRanks", 2, "tcp")


def test_mistakes_get_our_message_first(spark, group):
    ids = spark.range(3)
    with pytest.raises(IllegalArgumentException, match='^Invalid reduction "total"'):
        group.all_reduce(ids, "total", "id")
    with pytest.raises(IllegalArgumentException, match="^Invalid function java.lang.String"):
        group.map_ranks(ids, COUNTS, "java.lang.String")
    with SparkCollectives(spark, ranks=4) as large, pytest.raises(CollectiveError) as failure:
        large.all_gather(ids)
    assert str(failure.value).startswith("Cannot start 4 ranks: local[2] has 2 slots.")
    assert failure.value.__context__ is None
    assert "Cluster.awaitSlots" in failure.value.java_stack


def test_columns_may_be_names_columns_and_lists(spark, group):
    df = spark.range(4).selectExpr("id", "id % 2 `a.b`")
    assert group.all_reduce(df, "sum", ["id"]).first() == (6,)
    total = group.all_reduce(df, "sum", col("id"), ["`a.b`", (df.id * 2).alias("`")])
    assert total.first().asDict() == {"id": 6, "a.b": 2, "`": 12}
    by_key = group.reduce_by_key(df, col("id") < 3, "max", [col("id")])
    assert sorted(by_key.collect()) == [(False, 3), (True, 2)]
    pairs = df.selectExpr("struct(id % 2 x, id < 9 y) s", "id")
    by_pair = group.reduce_by_key(pairs, col("s.*"), "sum", "id")
    assert sorted(by_pair.collect()) == [(0, True, 2), (1, True, 4)]
    assert group.all_reduce_by_position(df.coalesce(1), "min", df.id).count() == 4


def test_arguments_of_the_wrong_type_are_named(spark, group):
    ids = spark.range(1)
    for name, call in {
        "spark": lambda: SparkCollectives(ids),
        "ranks": lambda: SparkCollectives(spark, ranks="2"),
        "backend": lambda: doctor(spark, backend=1),
        "timeout": lambda: SparkCollectives(spark, timeout="5s"),
        "op": lambda: group.all_reduce(ids, sum, "id"),
        "columns": lambda: group.all_reduce(ids, "sum", [0]),
        "keys": lambda: group.reduce_by_key(ids, None, "sum", "id"),
        "df": lambda: group.run(ids.rdd, len),
        "query": lambda: group.aggregate("select 1"),
        "schema": lambda: group.map_ranks(ids, ["n"], len),
        "function": lambda: group.run(ids, "com.example.Function"),
    }.items():
        with pytest.raises(TypeError, match=f"^Invalid {name} of type"):
            call()
    with pytest.raises(IllegalArgumentException, match="spark.nccl.ranks"):
        SparkCollectives(spark, ranks=-1)


def test_a_timedelta_is_a_timeout(spark):
    with SparkCollectives(spark, ranks=2, timeout=timedelta(seconds=4)) as group:
        with pytest.raises(CollectiveError, match="waited 4 s"):
            group.run(None, lambda rank: time.sleep(60 * rank.index) or rank.comm.barrier())


def test_the_doctor_reports_a_data_frame(spark):
    assert doctor(spark, ranks=2).filter("check = 'all-reduce'").first().status == "ok"
    error = doctor(spark, ranks=3).filter("status = 'error'").first()
    assert error.conf == "--conf spark.nccl.ranks=2"


def test_an_interruption_between_two_jvm_calls_spares_the_next_job(spark):
    with pytest.raises(KeyboardInterrupt):
        _jvm.call(lambda: signal.raise_signal(signal.SIGINT))
    assert spark.range(5).count() == 5


@pytest.mark.parametrize("host", ["script", "jupyter"])
def test_an_interruption_cancels_the_job_and_frees_the_slots(spark, group, tmp_path, host):
    @udf("long")
    def slow(number):
        (tmp_path / "started").touch()
        time.sleep(60)
        (tmp_path / "finished").touch()
        return number

    def interrupt_once_running():
        while not (tmp_path / "started").exists():
            time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    pysparks = signal.getsignal(signal.SIGINT)
    assert pysparks.__module__.startswith("pyspark.")
    handler = pysparks if host == "script" else signal.default_int_handler
    signal.signal(signal.SIGINT, handler)
    try:
        threading.Thread(target=interrupt_once_running, daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            group.all_reduce(spark.range(2).select(slow("id").alias("n")), "max", "n")
        assert signal.getsignal(signal.SIGINT) is handler
    finally:
        signal.signal(signal.SIGINT, pysparks)
    assert group.all_reduce(spark.range(4), "sum", "id").first() == (6,)
    assert not (tmp_path / "finished").exists()


def test_a_session_without_the_jar_is_told_what_to_do(shell, tmp_path):
    (tmp_path / "job.py").write_text("""
from pyspark.sql import SparkSession
from spark_nccl import CollectiveError, ml
for attempt in range(2):
    try:
        ml.KMeans()
    except CollectiveError as error:
        print(error)
    SparkSession.builder.master("local").getOrCreate()
""")
    no_session, no_jar = shell("python job.py").splitlines()[-2:]
    assert no_session.startswith("Cannot find a Spark session")
    assert "Cannot find the spark-nccl jar. Restart Python" in no_jar
