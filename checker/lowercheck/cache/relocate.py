"""Moving cached facts to the lines that their operators are on today."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator

import msgspec

from lowercheck.jobs import Line
from lowercheck.results import Located, Result


def located(value: object) -> Iterator[Located]:
    """All that has a line, wherever in a result it is."""
    if isinstance(value, Located):
        yield value
    elif isinstance(value, list | msgspec.Struct):
        for part in value if isinstance(value, list) else msgspec.structs.astuple(value):
            if isinstance(part, list | msgspec.Struct):
                yield from located(part)


def relocate(
    result: Result, before: list[Line | None], after: list[Line | None], edited: Collection[str]
) -> bool:
    """`before` and `after` give each node's line. False when a finding's line cannot be followed."""
    became: dict[Line | None, set[Line | None]] = defaultdict(set)
    was: dict[Line | None, set[Line | None]] = defaultdict(set)
    for old, new in zip(before, after, strict=True):
        became[old].add(new)
        was[new].add(old)
    text = msgspec.json.encode(result).decode()
    for name in {posixpath.basename(file) for file in edited}:
        if text.count(name) > sum((item.file or "").count(name) for item in located(result)):
            return False  # a message quotes the file, perhaps with a line
    for item in located(result):
        if item.file is None or item.line is None:
            if became[None] - {None}:
                return False
        elif lines := became[item.file, item.line]:
            new = next(iter(lines))
            if new is None or len(lines) > 1 or len(was[new]) > 1:
                return False
            item.file, item.line = new
        elif item.file in edited:
            return False
    return True
