"""A pair's passes as a list to read: in the order in which they began, with the idle ones folded."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lowercheck.policy.phrases import listed
from lowercheck.report import rewrites
from lowercheck.report.text import plain
from lowercheck.results import PassRun

_NOTICEABLE = 0.05  # of the whole time: an idle pass that takes this much keeps its own row


class Run(NamedTuple):
    """A pass, with the passes that it called."""

    run: PassRun
    inner: list["Run"]

    def family(self) -> Iterator[PassRun]:
        yield self.run
        for each in self.inner:
            yield from each.family()


class Row(NamedTuple):
    depth: int
    seconds: float
    name: str
    effect: str
    idle: bool


def nested(runs: Sequence[PassRun]) -> list[Run]:
    """A run is recorded when it ends, so after those that it called."""
    done: list[Run] = []
    for run in runs:
        first = len(done)
        while first and done[first - 1].run.depth > run.depth and done[first - 1].run.stage == run.stage:
            first -= 1
        done[first:] = [Run(run, done[first:])]
    return done


def stages(runs: Sequence[PassRun], *, fold: bool) -> Iterator[tuple[str, list[Row]]]:
    top = nested(runs)
    slow = _NOTICEABLE * sum(each.run.seconds for each in top) if fold else None
    for stage, group in itertools.groupby(top, lambda each: each.run.stage):
        yield rewrites.STAGES[stage], list(_rows(list(group), 0, slow))


def _rows(runs: list[Run], depth: int, slow: float | None) -> Iterator[Row]:
    def likeness(each: Run) -> object:
        if slow is None:
            return id(each)
        if not _is_busy(each):
            return None if each.run.seconds <= slow else id(each)
        return id(each) if each.inner else (each.run.name, each.run.rewrite)

    for _, alike in itertools.groupby(runs, likeness):
        first, *others = group = list(alike)
        seconds, busy = sum(each.run.seconds for each in group), _is_busy(first)
        if others and not busy:
            names = listed((each.run.name for each in group), 3)
            yield Row(depth, seconds, f"{len(group):,} passes", f"no change: {names}", True)
            continue
        rewrite = first.run.rewrite
        effect = plain(rewrites.effect(rewrite)) if rewrite else "" if busy else "no change"
        name = f"{first.run.name} ({len(group):,} times, each)" if others else first.run.name
        yield Row(depth, seconds, name, effect, not busy)
        if busy or slow is None:
            yield from _rows(first.inner, depth + 1, slow)


def _is_busy(run: Run) -> bool:
    return any(each.changed for each in run.family())


def changers_inside(runs: Sequence[PassRun], name: str) -> list[str]:
    """The passes and patterns that changed the graph while `name` ran."""

    def search(level: list[Run]) -> Iterator[str]:
        for each in level:
            if each.run.name == name:
                yield from (run.name for run in each.family() if run.changed and run.name != name)
            else:
                yield from search(each.inner)

    return list(dict.fromkeys(search(nested(runs))))
