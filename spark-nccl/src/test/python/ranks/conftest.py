"""Python functions on three executors. Their session needs a run of pytest to itself."""

import contextlib
import os
from pathlib import Path

import pytest
from pyspark.sql import SparkSession

from spark_nccl import SparkCollectives

BACKEND = os.environ.get("SPARK_NCCL_TEST_BACKEND", "tcp")


def pytest_collection_modifyitems(config, items):
    if BACKEND == "tcp":
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("gpu")])
        items[:] = [item for item in items if not item.get_closest_marker("gpu")]


@pytest.fixture(scope="session")
def spark(root):
    """Its workers find no installed spark_nccl but one that cannot be imported."""
    jars = list(root.glob("spark-nccl/target/*-bundle.jar"))
    if BACKEND == "nccl":
        jars += root.glob("examples/target/spark-home/jars/cudf-*.jar")
    memory = 4096 if BACKEND == "nccl" else 1024
    settings = {
        "master": f"local-cluster[3,2,{memory}]",
        "executor.memory": f"{memory}m",
        "jars": ",".join(map(str, jars)),
        "ui.enabled": "false",
        "log.level": "ERROR",
        "driver.maxResultSize": "64m",
        "driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "executorEnv.PYTHONPATH": str(Path(__file__).with_name("uninstalled")),
        "executorEnv.GLOO_SOCKET_IFNAME": "lo",
        "nccl.backend": BACKEND,
        "nccl.timeout": "60s",
        "sql.session.timeZone": "Asia/Tokyo",
    }
    builder = SparkSession.builder.config(map={f"spark.{k}": v for k, v in settings.items()})
    with builder.getOrCreate() as session:
        yield session


@pytest.fixture(scope="session")
def groups(spark):
    with contextlib.ExitStack() as stack:
        yield {size: stack.enter_context(SparkCollectives(spark, size)) for size in (1, 3)}


@pytest.fixture(params=[1, 3], ids="{} ranks".format)
def group(groups, request):
    return groups[request.param]


@pytest.fixture
def three(groups):
    return groups[3]


@pytest.fixture(scope="session")
def executor_of():
    """A rank function that returns its executor's process id. Workers cannot import this module."""

    def find(rank):
        daemon = Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(") ")[2]
        return int(daemon.split()[1])

    return find


@pytest.fixture(params=["rows", "files", "cache"])
def source(request, spark, group, tmp_path):
    """Gives a DataFrame's rows from each source, and checks that the last call took it."""
    cached = []

    def give(df):
        if request.param == "files":
            path = str(tmp_path / os.urandom(4).hex())
            df.write.option("compression", "snappy").parquet(path)
            return spark.read.parquet(path)
        if request.param == "cache":
            cached.append(group.cache(df))
            return cached[-1]
        return df

    yield give
    expected = "rows" if (request.param, BACKEND) == ("files", "tcp") else request.param
    assert group.last_metrics().source == expected, group.last_metrics().source_reason
    for table in cached:
        group.uncache(table)
