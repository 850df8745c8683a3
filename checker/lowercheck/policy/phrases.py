"""Wording that several verdicts share."""

from collections.abc import Iterable

from lowercheck.config.names import nearest
from lowercheck.results import Change, Result


def pair_name(result: Result | Change) -> str:
    return f"{result.model}/{result.target}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def operator_in(op: str, module: str) -> str:
    return f"{op} in {module}" if module else op


def calls_of(count: int, op: str, module: str) -> str:
    return f"{counted(count, 'call')} of {operator_in(op, module)}"


def accepted_calls(count: int, op: str, module: str, by: str) -> str:
    return f"{calls_of(count, op, module)}, by {'the baseline' if by == 'baseline' else '`allow`'}"


def known_failure_phrase(reason: str) -> str:
    return f"a known failure: {reason}"


def nearest_hint(name: str, names: Iterable[str]) -> str:
    """A clause to append to a message, or nothing when no name is near."""
    by_stem = {_stem(candidate): candidate for candidate in sorted(names) if candidate != name}
    guess = nearest(_stem(name), by_stem)
    return f"; did you mean {by_stem[guess]}?" if guess else ""


def _stem(name: str) -> str:
    """Without the parts that most names share, which would make any two look alike."""
    return name.removeprefix("aten.").removesuffix(".default").removesuffix(".Tensor").removesuffix("Pass")


def no_kernel(op: str) -> str:
    return (
        f"{op} cannot be accepted: it has no CPU kernel, so the program would not load; "
        "if you link one yourself, list the operator under `kernels`"
    )
