"""Taking calls away for as long as the failure stays."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from torch.fx import Node

from lowercheck.worker.shrink.graph import Cut, ancestors


class Shrinker:
    def __init__(self, start: Cut, fails: Callable[[Cut], bool], can_bridge: Callable[[Node], bool]) -> None:
        self.history = [start]  # the cuts that failed, each smaller than the last
        self._fails, self._can_bridge = fails, can_bridge
        self._tried = {start}

    @property
    def best(self) -> Cut:
        return self.history[-1]

    def run(self) -> None:
        """A failure usually has one place, which bisection from both ends finds in few and small trials."""
        calls = self.best.calls
        self._bisect(lambda count: calls[:count])
        needed = ancestors(self.best.calls[-1])
        self._keep(tuple(call for call in self.best.calls if call in needed))
        rest = self.best.calls
        self._bisect(lambda count: rest[-count:])
        for size in _halves(len(self.best.calls)):
            self._drop_runs(size)
        while self._bridge() | self._drop_runs(1):
            pass
        self._try(replace(self.best, dynamic=False))

    def _bisect(self, part: Callable[[int], tuple[Node, ...]]) -> None:
        passing, failing = 0, len(self.best.calls)
        while failing - passing > 1:
            count = (passing + failing) // 2
            passing, failing = (passing, count) if self._keep(part(count)) else (count, failing)

    def _drop_runs(self, size: int) -> bool:
        before, start = self.best, 0
        while start < len(calls := self.best.calls):
            if not self._keep(calls[:start] + calls[start + size :]):
                start += size
        return self.best is not before

    def _bridge(self) -> bool:
        """For a failure that needs two calls to be connected, by whatever lies between them."""
        before = self.best
        for call in filter(self._can_bridge, before.calls):
            calls = tuple(other for other in self.best.calls if other is not call)
            self._try(replace(self.best, calls=calls, bridged=self.best.bridged | {call}))
        return self.best is not before

    def _keep(self, calls: tuple[Node, ...]) -> bool:
        return self._try(replace(self.best, calls=calls))

    def _try(self, cut: Cut) -> bool:
        if not cut.calls or cut in self._tried:
            return False
        self._tried.add(cut)
        if fails := self._fails(cut):
            self.history.append(cut)
        return fails


def _halves(count: int) -> Iterator[int]:
    while count := count // 2:
        yield count
