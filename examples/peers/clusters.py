#!/usr/bin/env python3
"""Times calls under dynamic allocation, over Spark Connect, and beside the RAPIDS Accelerator.

Each is timed beside the plain way. Run it with python in a built checkout, with the package
importable. Each case starts its own Spark, and every result is checked.
"""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from python_ranks import FEATURES, medians, require

from spark_nccl import RankMetrics, SparkCollectives, ml

ROOT = Path(__file__).resolve().parents[2]
CORES = os.cpu_count() or 1
VALUES = f"transform(sequence(1, {FEATURES}), i -> hash(id, i) / 2147483648d)"


def start(arguments: argparse.Namespace, master: str, **settings: object) -> SparkSession:
    jars = [*ROOT.glob("spark-nccl/target/*-bundle.jar")]
    if arguments.inside == "accelerator":
        jars.append(arguments.accelerator)
    elif arguments.backend == "nccl":
        jars += ROOT.glob("examples/target/spark-home/jars/cudf-*.jar")
    settings |= {"jars": ",".join(map(str, jars)), "log.level": "WARN"}
    settings |= {"driver.memory": arguments.memory, "nccl.backend": arguments.backend}
    builder = SparkSession.builder.master(master).config("spark.ui.showConsoleProgress", "false")
    for key, value in [*settings.items(), *(each.split("=", 1) for each in arguments.conf)]:
        builder.config("spark." + key.removeprefix("spark."), str(value))
    return builder.getOrCreate()


def fit(data: DataFrame, source: str) -> RankMetrics:
    estimator = ml.LogisticRegression(tol=0, maxIter=100, regParam=0.01)
    model = estimator.fit(data)
    metrics = estimator.lastMetrics()
    assert metrics is not None
    require(metrics.source, source)
    require(int(model.coefficients.toArray().argmax()), 0)
    return metrics.slowest


def dynamic(arguments: argparse.Namespace) -> None:
    print("A warm all_reduce of 1,000 rows on 2 executors")
    cores = max(1, CORES // 2)
    found = []
    # The driver's JVM keeps getting faster, so the first session only warms it, and the peer runs
    # both before and after.
    for name, enabled in (
        ("warming", True),
        ("barrier stage", False),
        ("dynamic allocation", True),
        ("barrier stage again", False),
    ):
        settings: dict[str, Any] = {"executor.cores": cores, "dynamicAllocation.enabled": enabled}
        settings["dynamicAllocation.shuffleTracking.enabled"] = True
        settings["dynamicAllocation.minExecutors"] = 2
        with (
            start(arguments, f"local-cluster[2,{cores},1024]", **settings) as spark,
            SparkCollectives(spark, 2) as group,
        ):
            found += medians({name: partial(add, group, spark.range(0, 1000, 1, 2))}, 80, 40)
    _, before, allocated, after = found
    print(f"  It takes {2 * allocated / (before + after):.2f} times as long")


def add(group: SparkCollectives, rows: DataFrame) -> None:
    require(group.all_reduce(rows, "sum", "id").collect(), [(499500,)])


def connect(arguments: argparse.Namespace) -> None:
    print(f"A logistic fit of {arguments.rows} x {FEATURES} rows from df.cache()", flush=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {"connect.grpc.binding.address": "127.0.0.1", "connect.grpc.binding.port": port}
    plugin = "org.apache.spark.sql.connect.SparkConnectPlugin"
    with start(arguments, f"local[{CORES}]", plugins=plugin, **settings) as spark:
        rows = spark.range(0, arguments.rows, 1, 16).selectExpr(f"{VALUES} features")
        data = rows.selectExpr("features", "double(features[0] > features[1]) label").cache()
        data.createGlobalTempView("data")
        work = partial(fit, data, "rows")
        # Here too, the peer runs both before and after.
        (before,) = medians({"classic session": work}, 10, 7)
        # A process has either a JVM or a Connect session.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            remote = process.submit(client, port).result()
        (after,) = medians({"classic session again": work}, 1, 7)
    print(f"  It takes {2 * remote / (before + after):.2f} times as long")


def client(port: int) -> float:
    spark = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").getOrCreate()
    data = spark.table("global_temp.data")
    return medians({"Connect session": partial(fit, data, "rows")}, 10, 7)[0]


def accelerator(arguments: argparse.Namespace) -> None:
    print(f"A logistic fit of {arguments.rows} x {FEATURES} rows from the Accelerator's join")
    settings = {"rapids.sql.concurrentGpuTasks": 4, "rapids.memory.pinnedPool.size": "8g"}
    plugin = "com.nvidia.spark.SQLPlugin"
    with (
        tempfile.TemporaryDirectory() as folder,
        start(arguments, f"local[{CORES}]", plugins=plugin, **settings) as spark,
    ):
        rows = spark.range(0, arguments.rows, 1, 16).selectExpr("id", f"{VALUES} features")
        rows.write.parquet(f"{folder}/features")
        features = spark.read.parquet(f"{folder}/features")
        labels = features.selectExpr("id", "double(features[0] > features[1]) label")
        labels.write.parquet(f"{folder}/labels")
        joined = features.join(spark.read.parquet(f"{folder}/labels").hint("broadcast"), "id")

        latest: dict[str, RankMetrics] = {}

        def through(source: str) -> None:
            spark.conf.set("spark.nccl.source", "rows" if source == "rows" else "auto")
            latest[source] = fit(joined, source)

        works: dict[str, Any] = {name: partial(through, name) for name in ("rows", "plugin")}
        slow, fast = medians(works, 2, 3)
    print(f"  Faster by {slow / fast:.1f}x")
    for source, rank in latest.items():
        split = ", ".join(f"{phase} {1e3 * seconds:.0f}" for phase, seconds in rank.seconds.items())
        print(f"  The last fit from {source}, ms: {split}")


def main() -> None:
    cases = {case.__name__: case for case in (dynamic, connect, accelerator)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accelerator", metavar="JAR", help="without it, that case is left out")
    parser.add_argument("--backend", choices=["nccl", "tcp"], default="nccl")
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--memory", default="48g", help="the driver's")
    parser.add_argument("--conf", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--inside", choices=cases, help="runs this case alone")
    arguments = parser.parse_args()
    if arguments.inside:
        cases[arguments.inside](arguments)
        return
    for name in ["dynamic", "connect", *(["accelerator"] if arguments.accelerator else [])]:
        subprocess.run([sys.executable, *sys.argv, "--inside", name], check=True)


if __name__ == "__main__":
    main()
