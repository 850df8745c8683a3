"""Which calls only the base has, and which only the head, when lines and modules may have moved."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from lowercheck.results import Leftover, Site

Call = TypeVar("Call", Leftover, Site)

# Calls are paired by the first of these that they share. The closer ones come first only so that, of
# several calls of an operator in a module, the one that is reported as new is the one that was written.
_LIKENESSES: tuple[Callable[[Leftover], Hashable], ...] = (
    lambda one: (one.op, one.module, one.method, one.file, one.code, one.line),
    lambda one: (one.op, one.module, one.method, one.code),
    lambda one: (one.op, one.module, one.method),
    lambda one: (one.op, one.module),
    lambda one: (one.op, one.code) if one.code else None,  # the module was renamed or renumbered
)


def unpaired_leftovers(base: list[Leftover], head: list[Leftover]) -> tuple[list[Leftover], list[Leftover]]:
    # A `cause` is an index into the whole list, which the caller does not keep.
    before, after = ([replace(one, cause=None) for one in side] for side in (base, head))
    return _paired_off(before, after, _LIKENESSES)


def unpaired_sites(base: list[Site], head: list[Site]) -> tuple[list[Site], list[Site]]:
    before, after = ([replace(one) for one in side] for side in (base, head))
    return _paired_off(before, after, [lambda one: (one.op, one.code, one.library_file, one.library_line)])


def _paired_off(
    before: list[Call], after: list[Call], likenesses: Sequence[Callable[[Call], Hashable]]
) -> tuple[list[Call], list[Call]]:
    """What is left of each side. It lowers the counts in place."""
    for likeness in likenesses:
        waiting: dict[Hashable, deque[Call]] = defaultdict(deque)
        for old in before:
            if old.count and (key := likeness(old)) is not None:
                waiting[key].append(old)
        for new in after:
            partners = waiting[likeness(new)]
            while new.count and partners:
                paired = min(new.count, partners[0].count)
                new.count -= paired
                partners[0].count -= paired
                if not partners[0].count:
                    partners.popleft()
    return [one for one in before if one.count], [one for one in after if one.count]
