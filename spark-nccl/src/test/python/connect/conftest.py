"""Real Connect servers. A process is a client or has a JVM, so these need a run of their own."""

import contextlib
import gc
import os
import signal
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from pyspark.sql import SparkSession

from spark_nccl import SparkCollectives

BACKEND = os.environ.get("SPARK_NCCL_TEST_BACKEND", "tcp")


@dataclass
class Server:
    url: str
    log: Path


@contextlib.contextmanager
def serving(folder, master, jars):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "connect.grpc.binding.address": "127.0.0.1",
        "connect.grpc.binding.port": port,
        "ui.enabled": "false",
        "jars": ",".join(map(str, jars)),
        "driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "executorEnv.PYTHONPATH": Path(__file__).parents[1] / "ranks" / "uninstalled",
        "nccl.backend": BACKEND,
        "nccl.timeout": "60s",
        "sql.shuffle.partitions": 2,
    }
    command = ["spark-submit", "--master", master]
    command += [word for k, v in settings.items() for word in ("--conf", f"spark.{k}={v}")]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    log = folder / "server.log"
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SPARK_CONNECT")}
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "spark-internal"],
            cwd=folder,
            env=environment,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + 120
        while "Spark Connect server started" not in log.read_text():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield Server(f"sc://127.0.0.1:{port}", log)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="session")
def server(root, tmp_path_factory):
    """Its workers find no installed spark_nccl but one that cannot be imported."""
    jars = [*root.glob("spark-nccl/target/*-bundle.jar")]
    jars += root.glob("examples/target/spark-nccl-examples-*.jar")
    with serving(tmp_path_factory.mktemp("server"), "local-cluster[2,2,1024]", jars) as running:
        yield running


@pytest.fixture(autouse=True)
def collected_between_tests():
    """PySpark's client deadlocks if its finalisers run while it holds its thread pool's lock."""
    gc.disable()
    yield
    gc.collect()
    gc.enable()


@pytest.fixture
def bare_server(tmp_path):
    with serving(tmp_path, "local[1]", []) as running:
        yield running


@pytest.fixture
def spark(server):
    session = SparkSession.builder.remote(server.url).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def group(spark):
    with SparkCollectives(spark, 2) as own:
        yield own
