"""What the notebooks share: a local session with the example rank functions."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

from pyspark.sql import SparkSession

import spark_nccl

BUILT = Path(__file__).resolve().parents[1] / "examples" / "target"


def start() -> SparkSession:
    """Starts Spark with four slots, or connects to SPARK_REMOTE, and names the hardware."""
    gpus = _gpus()
    jars = list(BUILT.glob("spark-nccl-examples-*.jar"))
    if gpus:
        jars += BUILT.glob("spark-home/jars/cudf-*.jar")
    builder = SparkSession.builder
    if "SPARK_REMOTE" not in os.environ:
        builder.master("local[4]").config("spark.driver.memory", "2g")
        builder.config("spark.log.level", "ERROR").config("spark.ui.showConsoleProgress", "false")
    spark = spark_nccl.configure(builder, jars).getOrCreate()
    cores = f"{os.cpu_count()} {platform.machine()} cores"
    print(f"Spark {spark.version} on {cores}, with {gpus or 'no GPU'}")
    return spark


def _gpus() -> str:
    if shutil.which("nvidia-smi") is None:
        return ""
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    listing = subprocess.run(query, capture_output=True, text=True, check=False)
    return ", ".join(listing.stdout.splitlines()) if listing.returncode == 0 else ""
