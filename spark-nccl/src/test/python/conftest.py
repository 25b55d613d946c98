"""These tests use the installed wheel, which bin/test builds first."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from pyspark.sql import SparkSession

import spark_nccl

os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
# A shell's background job inherits an ignored SIGINT. Give the tests the Ctrl-C of a terminal.
signal.signal(signal.SIGINT, signal.default_int_handler)
ROOT = Path(__file__).resolve().parents[4]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def spark():
    builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    builder.config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1")
    examples = (ROOT / "examples/target").glob("spark-nccl-examples-*.jar")
    session = spark_nccl.configure(builder, examples).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def shell(tmp_path):
    """Runs a script in an empty folder, and returns its output once it has ended by itself."""

    def run(script, **environment):
        done = subprocess.run(
            ["bash", "-euc", script],
            cwd=tmp_path,
            env=os.environ | {"SPARK_NCCL": str(ROOT)} | environment,
            capture_output=True,
            text=True,
            timeout=400,
        )
        assert done.returncode == 0, done.stdout + done.stderr[-6000:]
        return done.stdout

    return run
