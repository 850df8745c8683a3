"""Which of a pair's leftovers `allow` and the baseline accept.

- Entries are shared out so that as many calls as possible are accepted, whatever their order.
- `allow` goes first; the baseline covers what it leaves.
- A quantise node follows its neighbour and uses up no count. A knock-on needs an entry of its own.
- An operator with no CPU kernel is never accepted, unless the team links one or a later backend took it.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from lowercheck.config.patterns import allow_matches, op_matches
from lowercheck.config.plan import Allow, Policy
from lowercheck.policy.allocation import allocate
from lowercheck.policy.baseline import Calls
from lowercheck.results import Leftover


class Acceptance(NamedTuple):
    leftovers: list[Leftover]
    vetoed: list[str]  # operators that an entry would accept, if they had a kernel
    spare: Calls  # calls that the baseline accepts and that are not needed


class _Grant(NamedTuple):
    """An entry of either kind."""

    by: Literal["allow", "baseline"]
    reason: str | None
    calls: int
    matches: list[int]  # indexes of leftovers


def follows_neighbour(leftover: Leftover) -> bool:
    return leftover.role == "quantize" and leftover.cause is not None


def can_run(leftover: Leftover, policy: Policy) -> bool:
    return (
        leftover.kernel != "none"
        or leftover.taken_by is not None
        or any(op_matches(pattern, leftover.op) for pattern in policy.kernels)
    )


def accept(leftovers: Sequence[Leftover], policy: Policy, recorded: Calls) -> Acceptance:
    """Mark copies of `leftovers`.

    Where only some calls of a leftover are accepted, the others keep its index, so that what is folded
    under it stays under a failure, and the accepted calls are appended.
    """
    grants = _grants(leftovers, policy.allow, recorded)
    runnable = [can_run(leftover, policy) for leftover in leftovers]
    shares = allocate(
        [grant.calls for grant in grants],
        [[index for index in grant.matches if runnable[index]] for grant in grants],
        [leftover.count for leftover in leftovers],
    )

    marked: list[Leftover] = []
    split_off: list[Leftover] = []
    used = [0] * len(grants)
    for leftover, share in zip(leftovers, shares, strict=True):
        calls: dict[tuple[str | None, str | None], int] = defaultdict(int)
        if refused := leftover.count - sum(share.values()):
            calls[None, None] = refused
        for number, count in sorted(share.items()):
            calls[grants[number].by, grants[number].reason] += count
            used[number] += count
        first, *others = (
            replace(leftover, count=count, accepted=by is not None, accepted_by=by, accepted_reason=reason)
            for (by, reason), count in calls.items()
        )
        marked.append(first)
        split_off += others
    marked += [replace(part, id=index) for index, part in enumerate(split_off, len(marked))]

    vetoed = {leftovers[index].op for grant in grants for index in grant.matches if not runnable[index]}
    for index, node in enumerate(leftovers):
        if follows_neighbour(node) and (neighbour := _neighbour(node, marked)).accepted:
            if runnable[index]:
                marked[index] = replace(
                    node,
                    accepted=True,
                    accepted_by=neighbour.accepted_by,
                    accepted_reason=neighbour.accepted_reason,
                )
            else:
                vetoed.add(node.op)

    used_of_baseline = zip(recorded.items(), used[len(policy.allow) :], strict=True)
    spare = {names: count - needed for (names, count), needed in used_of_baseline if needed < count}
    return Acceptance(marked, sorted(vetoed), spare)


def _neighbour(node: Leftover, leftovers: Sequence[Leftover]) -> Leftover:
    """The operator that a quantise node is next to, perhaps through a second quantise node."""
    for _ in range(2):
        if node.role == "quantize" and node.cause is not None:
            node = leftovers[node.cause]
    return node


def _grants(leftovers: Sequence[Leftover], allow: Sequence[Allow], recorded: Calls) -> list[_Grant]:
    candidates = [index for index, leftover in enumerate(leftovers) if not follows_neighbour(leftover)]
    by_name = defaultdict(list)
    for index in candidates:
        by_name[leftovers[index].op, leftovers[index].module].append(index)
    all_calls = sum(leftover.count for leftover in leftovers)
    return [
        _Grant(
            "allow",
            entry.reason,
            all_calls if entry.count is None else entry.count,
            [index for index in candidates if allow_matches(entry, leftovers[index])],
        )
        for entry in sorted(allow, key=_narrowest_first)
    ] + [_Grant("baseline", None, count, by_name[names]) for names, count in recorded.items()]


def _narrowest_first(entry: Allow) -> tuple[int, str, str, str, int]:
    """An order that the config's own does not affect, in which the most specific reason wins."""
    spelt_out = len((entry.op + entry.module).replace("*", ""))
    return -spelt_out, entry.op, entry.module, entry.reason or "", -1 if entry.count is None else entry.count
