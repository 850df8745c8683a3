"""Sharing limited allowances among calls so that as many as possible are covered.

Taking the first entry that matches would let a wide entry use up its count on calls that a narrow one
could have covered. This is a maximum flow instead, found by augmenting paths.
"""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise

# (supplier, demand) steps, each of which frees the next supplier, ending at an unmet demand.
_Path = list[tuple[int, int]]


def allocate(
    capacities: Sequence[int], covers: Sequence[Sequence[int]], demands: Sequence[int]
) -> list[dict[int, int]]:
    """For each demand, how much it gets from each supplier.

    Supplier `s` has `capacities[s]` to give to the demands numbered in `covers[s]`. A supplier gives only
    what the earlier ones cannot give between them.
    """
    flow = _Flow(covers, demands)
    for supplier, spare in enumerate(capacities):
        while spare and (path := flow.path_from(supplier)):
            spare -= flow.send(path, spare)
    return flow.shares


class _Flow:
    def __init__(self, covers: Sequence[Sequence[int]], demands: Sequence[int]) -> None:
        self.covers = covers
        self.shares: list[dict[int, int]] = [{} for _ in demands]
        self.unmet = list(demands)
        # A met demand stays met, and a supplier that reaches no unmet one never will. Remembering both
        # spares a large model a search of all its leftovers for every entry.
        self.waiting = [deque(covered) for covered in covers]
        self.stuck: set[int] = set()

    def path_from(self, start: int) -> _Path:
        paths: dict[int, _Path] = {start: []}
        queue = deque([start])
        while queue:
            supplier = queue.popleft()
            waiting = self.waiting[supplier]
            while waiting and not self.unmet[waiting[0]]:
                waiting.popleft()
            if waiting:
                return [*paths[supplier], (supplier, waiting[0])]
            for demand in self.covers[supplier]:
                for holder in self.shares[demand]:
                    if holder not in paths and holder not in self.stuck:
                        paths[holder] = [*paths[supplier], (supplier, demand)]
                        queue.append(holder)
        self.stuck.update(paths)
        return []

    def send(self, path: _Path, most: int) -> int:
        """Returns how much the path could carry."""
        handovers = [(self.shares[demand], giver) for (_, demand), (giver, _) in pairwise(path)]
        last = path[-1][1]
        amount = min(most, self.unmet[last], *(share[giver] for share, giver in handovers))
        for giver, demand in path:
            self.shares[demand][giver] = self.shares[demand].get(giver, 0) + amount
        for share, giver in handovers:
            share[giver] -= amount
            if not share[giver]:
                del share[giver]
        self.unmet[last] -= amount
        return amount
