"""Making a comment fit GitHub's limit: detail goes first, findings last."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import NamedTuple

_CUT = "\n\n*The rest did not fit.*\n"


class Room(NamedTuple):
    """How much of each part to show."""

    rewrites: int  # of each pair
    extras: bool  # costs and accepted leftovers
    details: bool  # of a finding, beyond what, where and why
    items: int  # of the table's pairs and of each list but the findings
    findings: int


def fitted(render: Callable[[Room], str], full: Room, limit: int) -> str:
    """The fullest rendering of at most `limit` bytes of UTF-8."""
    for room in _shrinking(full):
        if _fits(text := render(room), limit):
            return text
    for items in (room.items, 0):  # the table and the lists give way only if they leave no room at all
        if (narrow := _with_most_findings(render, room._replace(items=items), limit)).findings:
            break
    text = render(narrow)
    return text if _fits(text, limit) else _cut(text, limit)


def _with_most_findings(render: Callable[[Room], str], room: Room, limit: int) -> Room:
    def is_too_many(findings: int) -> bool:
        return not _fits(render(room._replace(findings=findings)), limit)

    return room._replace(findings=bisect_left(range(1, room.findings + 1), True, key=is_too_many))


def _shrinking(room: Room) -> Iterator[Room]:
    yield room
    yield (room := room._replace(rewrites=min(room.rewrites, 5)))
    yield (room := room._replace(rewrites=0))
    yield (room := room._replace(extras=False))
    yield (room := room._replace(items=min(room.items, 50)))
    yield (room := room._replace(details=False))
    yield room._replace(items=min(room.items, 10))


def _fits(text: str, limit: int) -> bool:
    return len(text.encode(errors="replace")) <= limit


def _cut(text: str, limit: int) -> str:
    """For a template that ignores the room. Half a line could leave a code span open, and its text live."""
    start = text.encode(errors="replace")[: max(limit - len(_CUT), 0)]
    return (start[: max(start.rfind(b"\n"), 0)].decode() + _CUT)[:limit]
