"""Keeping the TOSA graph of each partition, whichever Arm backend it goes on to."""

from collections.abc import Callable
from typing import Any

from lowercheck.worker.compat.arm import SERIALISE
from lowercheck.worker.compat.patching import wrap
from lowercheck.worker.observe.observations import Observations


def observe(seen: Observations) -> None:
    def serialise(stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = stock(*args, **kwargs)
        seen.heard_from.add("tosa")
        if seen.current:
            seen.current.serialized = result.processed_bytes
        return result

    wrap(SERIALISE, serialise)
