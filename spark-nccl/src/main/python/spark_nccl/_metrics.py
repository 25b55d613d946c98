"""Where the time went in a call."""

import json
from dataclasses import dataclass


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

    ``source`` is ``"files"``, ``"cache"``, ``"plugin"`` or ``"rows"``, and ``source_reason`` says
    why the call took no faster way.
    """

    call: str
    ranks: list[RankMetrics]
    slowest: RankMetrics
    source: str = "rows"
    source_reason: str = ""
    backend: str = ""


def from_json(text: str | None) -> CallMetrics | None:
    if text is None:
        return None
    fields = json.loads(text)
    ranks = [RankMetrics(**rank) for rank in fields["ranks"]]
    return CallMetrics(**fields | {"ranks": ranks, "slowest": ranks[fields["slowest"]]})
