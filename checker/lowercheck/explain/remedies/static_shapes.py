"""Many operators are supported only where their sizes are known."""

from collections.abc import Iterator

from lowercheck.config.plan import Pair
from lowercheck.explain.remedies.base import Offer, is_symbolic
from lowercheck.results import Result


def offers(pair: Pair, result: Result) -> Iterator[Offer]:
    # A pass that trips over a symbolic size seldom says so.
    if not pair.pipeline.export.static_shapes and (result.error or is_symbolic(result)):
        yield Offer(
            title="static shapes",
            settings={"export": {"static_shapes": True}},
            cost="the program takes only the sizes of the example inputs",
        )
