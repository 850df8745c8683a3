"""A pair's costs: how each is measured, and how far it may move before that counts."""

from collections.abc import Callable
from typing import NamedTuple

from lowercheck.policy.phrases import size
from lowercheck.results import Quality, Result, Trend


class Cost(NamedTuple):
    name: str
    of: Callable[[Result], float | None]
    show: Callable[[float], str] = size
    share: float = 0.02  # the margin for noise: this share of the base's figure,
    least: float = 0  # or this much if that is more
    is_quality: bool = False  # more is better, and it is measured over the pair's samples

    def trend(self, base: float, head: float) -> Trend:
        if abs(head - base) <= max(self.share * abs(base), self.least):
            return "same"
        return "worse" if (head < base) == self.is_quality else "better"


def boundary_bytes(result: Result) -> int | None:
    crossings = [count for step in result.steps if step.backend for count in (step.bytes_in, step.bytes_out)]
    return None if result.partitions is None or None in crossings else sum(filter(None, crossings))


def _estimate(name: str) -> Callable[[Result], int | None]:
    return lambda result: getattr(result.estimates, name, None)


def _quality(result: Result) -> Quality:
    return result.numerics.quality or Quality()


def _snr(result: Result) -> float | None:
    """Past the cap, what is left is rounding, which moves from one machine to the next."""
    snr = _quality(result).snr
    return None if snr is None else min(snr, _FLAWLESS)


def _decibels(snr: float) -> str:
    return f"{snr:.1f} dB" if snr < _FLAWLESS else f"over {snr:.0f} dB"


def _agreement(result: Result) -> float | None:
    return _quality(result).agreement if _quality(result).has_scores else None


_FLAWLESS = 80.0  # dB
# Buffers are aligned, and a file also holds names, so small figures move in steps.
COSTS = {
    "metric": Cost("metric", lambda result: _quality(result).metric, "{:.4g}".format, 0.01, is_quality=True),
    "agreement": Cost(
        "agreement with the float model", _agreement, "{:.0%}".format, 0, 0.02, is_quality=True
    ),
    "snr": Cost("signal to noise", _snr, _decibels, 0, 2, is_quality=True),
    "partitions": Cost("partitions", lambda result: result.partitions, "{:,}".format, share=0),
    "cycles": Cost("estimated cycles", _estimate("cycles"), "{:,}".format),
    "sram_bytes": Cost("estimated SRAM", _estimate("sram_bytes"), least=64),
    "flash_bytes": Cost("estimated flash", _estimate("flash_bytes"), least=1024),
    "memory_bytes": Cost("planned memory", lambda result: result.memory_bytes, least=64),
    "pte_bytes": Cost("program size", lambda result: result.pte_bytes, least=1024),
    "boundary_bytes": Cost("boundary traffic", boundary_bytes, least=64),
}
