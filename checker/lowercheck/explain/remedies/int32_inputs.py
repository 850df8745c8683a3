"""Backends that have no int64 leave whatever touches such an input on the CPU."""

import re
from collections.abc import Iterator

from lowercheck.config.plan import Pair
from lowercheck.explain.remedies.base import Offer, clues
from lowercheck.results import Result


def offers(pair: Pair, result: Result) -> Iterator[Offer]:
    taken = re.sub(r"-> .*", "", clues(result))  # what an operator returns, such as indices, is no input
    if not pair.pipeline.export.int32_inputs and re.search(r"int64|64-bit|\bLong\b", taken):
        yield Offer(
            title="int32 inputs",
            settings={"export": {"int32_inputs": True}},
            cost="the app must pass int32 where it passes int64 today, and its values must fit",
        )
