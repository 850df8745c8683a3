"""From many leftovers to a few things to fix.

- Knock-ons and quantise nodes go under their root cause.
- Causes with one reason and one line of the user's code go together, whatever their module.
- What fails and what is accepted never go together, so an accepted cause can head a failing group.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from lowercheck.results import Leftover, Result


class Group(NamedTuple):
    accepted: bool
    causes: list[Leftover]  # never empty
    members: list[Leftover]  # every leftover is a member of exactly one group

    @property
    def own(self) -> list[Leftover]:
        """The causes that are members too."""
        return [cause for cause in self.causes if cause.accepted == self.accepted]

    def followers(self, role: str) -> list[Leftover]:
        causes = {id(cause) for cause in self.causes}
        return [member for member in self.members if member.role == role and id(member) not in causes]


def fold(result: Result) -> list[Group]:
    """Groups in the order of their first leftover."""
    causes: dict[object, dict[int, Leftover]] = {}
    members: dict[object, list[Leftover]] = {}
    for leftover in result.leftovers:
        cause = result.root_cause(leftover)
        key = (
            (leftover.accepted, leftover.accepted_by, leftover.accepted_reason, cause.accepted),
            (cause.reason, cause.file, cause.line, cause.taken_by),
        )
        causes.setdefault(key, {})[id(cause)] = cause
        members.setdefault(key, []).append(leftover)
    return [Group(group[0].accepted, list(causes[key].values()), group) for key, group in members.items()]


def calls_by_op(leftovers: Iterable[Leftover]) -> Counter[str]:
    calls: Counter[str] = Counter()
    for leftover in leftovers:
        calls[leftover.op] += leftover.count
    return calls
