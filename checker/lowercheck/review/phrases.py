"""Wording that several verdicts share."""

from collections.abc import Iterable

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
    from difflib import get_close_matches  # only a run with a finding pays for it

    by_lower_case = {candidate.lower(): candidate for candidate in sorted(names) if candidate != name}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.7)
    return f"; did you mean {by_lower_case[nearest[0]]}?" if nearest else ""


def no_kernel(op: str) -> str:
    return (
        f"{op} cannot be accepted: it has no CPU kernel, so the program would not load; "
        "if you link one yourself, list the operator under `kernels`"
    )
