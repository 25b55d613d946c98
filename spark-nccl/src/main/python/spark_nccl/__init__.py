"""Collectives across GPUs in Apache Spark. The estimators are in :mod:`spark_nccl.ml`."""

from spark_nccl._collectives import SparkCollectives, doctor
from spark_nccl._errors import CollectiveError
from spark_nccl._metrics import CallMetrics, RankMetrics
from spark_nccl._session import configure
from spark_nccl._switch import replace_mllib

__all__ = [
    "CallMetrics",
    "CollectiveError",
    "RankMetrics",
    "SparkCollectives",
    "configure",
    "doctor",
    "replace_mllib",
]
