"""A pair's costs: how each is measured, and how far it may move before that counts."""

from collections.abc import Callable
from typing import NamedTuple

from lowercheck.policy.phrases import size
from lowercheck.results import Evidence, Result, Trend


class Cost(NamedTuple):
    name: str
    of: Callable[[Result], float | None]
    show: Callable[[float], str] = size
    share: float = 0.02  # the margin for noise: this share of the base's figure,
    least: float = 0  # or this much if that is more

    def trend(self, base: float, head: float) -> Trend:
        if abs(head - base) <= max(self.share * base, self.least):
            return "same"
        return "worse" if head > base else "better"


def boundary_bytes(result: Result) -> int | None:
    crossings = [count for step in result.steps if step.backend for count in (step.bytes_in, step.bytes_out)]
    return None if result.partitions is None or None in crossings else sum(filter(None, crossings))


def _estimate(name: str) -> Callable[[Result], int | None]:
    return lambda result: getattr(result.estimates, name, None)


# Buffers are aligned, and a file also holds names, so small figures move in steps.
COSTS = {
    "partitions": Cost("partitions", lambda result: result.partitions, "{:,}".format, share=0),
    "cycles": Cost("estimated cycles", _estimate("cycles"), "{:,}".format),
    "sram_bytes": Cost("estimated SRAM", _estimate("sram_bytes"), least=64),
    "flash_bytes": Cost("estimated flash", _estimate("flash_bytes"), least=1024),
    "memory_bytes": Cost("planned memory", lambda result: result.memory_bytes, least=64),
    "pte_bytes": Cost("program size", lambda result: result.pte_bytes, least=1024),
    "boundary_bytes": Cost("boundary traffic", boundary_bytes, least=64),
}


def evidence_of(result: Result) -> Evidence | None:
    """None for results from before evidence was recorded: they compared numbers, and do not say how."""
    numerics = result.numerics
    unrecorded = numerics.evidence == "none" and numerics.status in ("match", "partial", "mismatch")
    return None if unrecorded else numerics.evidence
