"""Moving cached facts to the lines that their operators are on today."""

from collections import defaultdict
from collections.abc import Container

from lowercheck.jobs import Line
from lowercheck.results import Located, Result


def located(result: Result) -> list[Located]:
    return [
        *result.leftovers,
        *result.refused,
        *result.numerics.faults,
        *result.numerics.warnings,
        *([result.error] if result.error else []),
    ]


def relocate(
    result: Result, before: list[Line | None], after: list[Line | None], unedited: Container[str] = ()
) -> bool:
    """`before` and `after` give each node's line. False when a finding's line cannot be followed."""
    became: dict[Line | None, set[Line | None]] = defaultdict(set)
    was: dict[Line | None, set[Line | None]] = defaultdict(set)
    for old, new in zip(before, after, strict=True):
        became[old].add(new)
        was[new].add(old)
    for item in located(result):
        if item.file is None or item.line is None:
            if became[None] - {None}:
                return False
        elif lines := became[item.file, item.line]:
            new = next(iter(lines))
            if new is None or len(lines) > 1 or len(was[new]) > 1:
                return False
            item.file, item.line = new
        elif item.file not in unedited:
            return False
    return True
