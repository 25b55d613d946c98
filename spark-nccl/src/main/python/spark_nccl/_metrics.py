"""Where the time went in a call."""

from dataclasses import dataclass
from typing import Any

from spark_nccl import _jvm


@dataclass(frozen=True)
class RankMetrics:
    """One rank's part. The keys are pack, join, read, upload, compute, collective and download."""

    rank: int
    executor: str
    host: str
    total_seconds: float
    seconds: dict[str, float]
    bytes: dict[str, int]
    counts: dict[str, int]


@dataclass(frozen=True)
class CallMetrics:
    """All ranks' parts, in rank order, and the one that the others waited for.

    ``source`` is ``"files"``, ``"cache"`` or ``"rows"``, and ``source_reason`` says why the call
    took no faster way.
    """

    call: str
    ranks: list[RankMetrics]
    slowest: RankMetrics
    source: str = "rows"
    source_reason: str = ""


def from_java(optional: Any) -> CallMetrics | None:  # noqa: ANN401
    """Copies a Java ``Optional<CallMetrics>``."""
    if not optional.isPresent():
        return None
    metrics = optional.get()
    phases = {phase.name().lower(): phase for phase in _jvm.library().Phase.values()}
    ranks = [
        RankMetrics(
            rank.rank(),
            rank.executor(),
            rank.host(),
            rank.total().toNanos() / 1e9,
            {name: rank.time(phase).toNanos() / 1e9 for name, phase in phases.items()},
            {name: rank.bytes(phase) for name, phase in phases.items()},
            {name: rank.count(phase) for name, phase in phases.items()},
        )
        for rank in metrics.ranks().toArray()
    ]
    slowest = ranks[metrics.slowest().rank()]
    return CallMetrics(metrics.call(), ranks, slowest, metrics.source(), metrics.sourceReason())
