"""Making a comment fit GitHub's limit: detail goes first, findings last."""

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
        shown, text = _most_findings(render, room._replace(items=items), limit)
        if shown:
            break
    return text if _fits(text, limit) else _cut(text, limit)


def _most_findings(render: Callable[[Room], str], room: Room, limit: int) -> tuple[int, str]:
    low, high = 0, room.findings
    text = render(room._replace(findings=0))
    while low < high:
        middle = (low + high + 1) // 2
        if _fits(candidate := render(room._replace(findings=middle)), limit):
            low, text = middle, candidate
        else:
            high = middle - 1
    return low, text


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
