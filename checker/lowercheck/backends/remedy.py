"""What a remedy provides, and the clues that remedies share."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

from lowercheck.config.plan import Pair
from lowercheck.results import Edit, Leftover, Refusal, Result

_OPERATOR = re.compile(r"\baten(?:\.|::)(\w+)(?:\.(\w+))?")
_SYMBOLIC = re.compile(r"symbolic|dynamic.shape|unresolved tensor shape|sym_?(int|size)|\bs\d+\b", re.I)


class Offer(Struct, frozen=True, kw_only=True):
    """A change to the config that is worth a lowering. It is a guess until that lowering bears it out."""

    title: str
    settings: dict[str, Any]  # as in the config; lists outside `options` add to those that are there
    cost: str  # what the user gives up
    other_hardware: bool = False
    edit: Edit | None = None  # to the model's code, in place of settings


# Gives what fits the causes in the result, and is not yet among the pair's settings.
Remedy = Callable[[Pair, Result], Iterator[Offer]]


def options_of(pair: Pair) -> dict[str, Any]:
    return pair.pipeline.partitioners[0].options


def troubles(result: Result) -> list[Leftover | Refusal]:
    """The operators that fail the pair in their own right, or drag others that do."""
    causes = (result.root_cause(leftover) for leftover in result.leftovers if not leftover.accepted)
    return [*result.refused, *{cause.id: cause for cause in causes}.values()]


def fails_to_lower(result: Result) -> bool:
    """Only then can other hardware help: it is no answer to wrong numbers."""
    return bool(result.error or troubles(result))


def clues(result: Result) -> str:
    """All that the backend said, and the tensors that it said it about."""
    crash = [result.error.message] if result.error else []
    return "\n".join([*crash, *(f"{one.reason} {one.tensors}" for one in troubles(result))])


def is_symbolic(result: Result) -> bool:
    return bool(_SYMBOLIC.search(clues(result)))


def operators_in_crash(result: Result) -> list[str]:
    found = _OPERATOR.findall(result.error.message if result.error else "")
    overloaded = {name for name, overload in found if overload}  # a schema repeats the name without one
    return list(
        dict.fromkeys(
            f"aten.{name}.{overload or 'default'}"
            for name, overload in found
            if overload or name not in overloaded
        )
    )
