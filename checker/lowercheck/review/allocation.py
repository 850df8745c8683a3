"""Sharing limited allowances among calls so that as many as possible are covered.

Taking the first entry that matches would let a wide entry use up its count on calls that a narrow one
could have covered. This is a maximum flow instead, found by augmenting paths.
"""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise


def allocate(
    capacities: Sequence[int], covers: Sequence[Sequence[int]], demands: Sequence[int]
) -> list[dict[int, int]]:
    """For each demand, how much it gets from each supplier.

    Supplier `s` has `capacities[s]` to give to the demands numbered in `covers[s]`. A supplier gives only
    what the earlier ones cannot give between them.
    """
    shares: list[dict[int, int]] = [{} for _ in demands]
    unmet = list(demands)
    stuck: set[int] = set()
    for supplier, spare in enumerate(capacities):
        for demand in covers[supplier]:  # nearly always enough, and linear
            if amount := min(spare, unmet[demand]):
                shares[demand][supplier] = amount
                unmet[demand] -= amount
                spare -= amount
        while spare and (path := _path_to_unmet(supplier, covers, shares, unmet, stuck)):
            handovers = [(giver, demand) for (_, demand), (giver, _) in pairwise(path)]
            last = path[-1][1]
            amount = min(spare, unmet[last], *(shares[demand][giver] for giver, demand in handovers))
            for giver, demand in path:
                shares[demand][giver] = shares[demand].get(giver, 0) + amount
            for giver, demand in handovers:
                shares[demand][giver] -= amount
                if not shares[demand][giver]:
                    del shares[demand][giver]
            unmet[last] -= amount
            spare -= amount
    return shares


def _path_to_unmet(
    start: int,
    covers: Sequence[Sequence[int]],
    shares: Sequence[dict[int, int]],
    unmet: Sequence[int],
    stuck: set[int],
) -> list[tuple[int, int]]:
    """(supplier, demand) steps, each of which frees the next supplier, ending at an unmet demand.

    Suppliers that reach none never will, so they are added to `stuck` and not searched again.
    """
    paths: dict[int, list[tuple[int, int]]] = {start: []}
    queue = deque([start])
    while queue:
        supplier = queue.popleft()
        for demand in covers[supplier]:
            if unmet[demand]:
                return [*paths[supplier], (supplier, demand)]
            for holder in shares[demand]:
                if holder not in paths and holder not in stuck:
                    paths[holder] = [*paths[supplier], (supplier, demand)]
                    queue.append(holder)
    stuck.update(paths)
    return []
