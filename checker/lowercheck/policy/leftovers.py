"""From many leftovers and refusals to a few things to fix.

- Knock-ons and quantise nodes go under their root cause.
- Causes with one reason and one line of the user's code go together, whatever their module.
- What fails and what is accepted never go together, so an accepted cause can head a failing group.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from lowercheck.policy.failures import library_line
from lowercheck.policy.phrases import counted, listed, named, tally, times
from lowercheck.results import Detail, Finding, Leftover, Refusal, Result

KERNEL = "kernel"  # the label of what the app must link, which matters even if the leftover is accepted
_MOST_SITES = 6
_IN_A_LINE = {
    "tensors": "({})",
    "arguments": "with {}",
    "from": "from {}",
    "module": "in {}",
    "method": "of {}",
    "library": "at {}",
}


class Group(NamedTuple):
    accepted: bool
    causes: list[Leftover]  # never empty
    members: list[Leftover]  # every leftover is a member of exactly one group

    @property
    def own_causes(self) -> list[Leftover]:
        """The causes that are members too."""
        return [cause for cause in self.causes if cause.accepted == self.accepted]

    def followers(self, role: str) -> list[Leftover]:
        causes = {id(cause) for cause in self.causes}
        return [member for member in self.members if member.role == role and id(member) not in causes]


def operator_findings(result: Result) -> list[Finding]:
    alike: dict[object, list[Refusal]] = {}
    for refusal in result.refused:
        alike.setdefault((refusal.op, refusal.reason, refusal.file, refusal.line), []).append(refusal)
    return [*map(_refusal, alike.values()), *map(_leftovers, _fold(result))]


def _fold(result: Result) -> list[Group]:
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


def operator_calls(leftovers: Iterable[Leftover]) -> Counter[str]:
    """As reports count leftovers: without quantise nodes."""
    return calls_by_op(leftover for leftover in leftovers if leftover.role != "quantize")


def _refusal(refusals: list[Refusal]) -> Finding:
    first = refusals[0]
    count = sum(refusal.count for refusal in refusals)
    return Finding(
        level="error",
        kind="refusal",
        brief={"refused operator": count},
        message=f"the delegate holds {_calls_of(first.op, count)}, which the backend's own checks refuse",
        place=first,
        why=[Detail("why", first.reason)],
        details=[
            *_site(refusals),
            Detail("effect", "the delegate may fail or give wrong results on a device"),
        ],
        explainable=True,
    )


def _leftovers(group: Group) -> Finding:
    first = group.causes[0]
    sites: dict[tuple[str, str | None, int | None], list[Leftover]] = {}
    for cause in group.causes:
        sites.setdefault((cause.op, cause.library_file, cause.library_line), []).append(cause)
    details = _site(group.causes) if len(sites) == 1 else _many_sites(list(sites.values()))
    if knock_ons := calls_by_op(group.followers("knock-on")):
        details.append(Detail("drags", f"{knock_ons.total():,} more with it: {tally(knock_ons)}"))
    if nodes := calls_by_op(group.followers("quantize")).total():
        details.append(Detail("adds", f"{counted(nodes, 'quantise or dequantise node')} around it"))
    calls = operator_calls(group.members).total()
    unloadable = any(one.kernel == "none" and one.taken_by is None for one in group.members)
    return Finding(
        level="accepted" if group.accepted else "error",
        kind="leftover",
        brief=({"leftover": calls} if calls else {}) | ({"will not load": 0} if unloadable else {}),
        message=_leftover_title(group),
        place=first,
        why=[Detail("why", first.reason), *_kernels(group), *_acceptance(group)],
        details=details,
        explainable=not group.accepted,
        leftovers=[member.id for member in group.members],
    )


def _leftover_title(group: Group) -> str:
    calls = calls_by_op(group.own_causes or group.members)
    what = _calls_of(*calls.most_common()[0]) if len(calls) == 1 else f"{calls.total():,} operators"
    one = calls.total() == 1
    if taker := (group.own_causes or group.members)[0].taken_by:
        title = f"{what} {'falls' if one else 'fall'} back to {named(taker)}"
    else:
        title = f"{what} {'stays' if one else 'stay'} on the CPU"
    if group.own_causes:
        return title if len(calls) == 1 else f"{title}: {tally(calls, 3)}"
    causes = listed((named(cause.op) for cause in group.causes), 3)
    return f"{title} because of {'the accepted ' if group.causes[0].accepted else ''}{causes}"


def _calls_of(op: str, count: int) -> str:
    return named(op) if count == 1 else f"{count:,} calls of {named(op)}"


def _kernels(group: Group) -> Iterator[Detail]:
    on_cpu = [member for member in group.members if member.taken_by is None]
    if missing := listed(named(member.op) for member in on_cpu if member.kernel == "none"):
        unless = " unless you link one" if group.accepted else ""
        yield Detail(KERNEL, f"the program will not load{unless}: there is no CPU kernel for {missing}")
    # Every quantised program needs the kernels of its quantise nodes, so they are no news.
    special = [member for member in on_cpu if member.kernel == "other" and member.role != "quantize"]
    for name in dict.fromkeys(member.kernel_library for member in special):
        ops = listed(named(member.op) for member in special if member.kernel_library == name)
        needed = f"ExecuTorch's {named(name)} kernels" if name else "kernels beyond the portable ones"
        yield Detail(KERNEL, f"the app must link {needed} for {ops}")


def _acceptance(group: Group) -> Iterator[Detail]:
    if group.accepted:
        first = group.members[0]
        by = "in the baseline" if first.accepted_by == "baseline" else "by `allow`"
        yield Detail("accepted", by + (f": {first.accepted_reason}" if first.accepted_reason else ""))


def _site(calls: Sequence[Leftover | Refusal]) -> list[Detail]:
    """Calls of one operator from one line."""
    leftovers = [call for call in calls if isinstance(call, Leftover)]
    methods = [leftover.method for leftover in leftovers]
    details = [
        Detail("tensors", listed((named(call.tensors) for call in calls if call.tensors), 2)),
        Detail("arguments", listed((named(call.arguments) for call in calls if call.arguments), 2)),
        Detail("from", listed(named(leftover.call) for leftover in leftovers if leftover.call)),
        Detail("module", listed((named(call.module) for call in calls if call.module), 3)),
        Detail("method", "" if set(methods) == {"forward"} else listed(map(named, methods))),
        *library_line(calls[0]),
    ]
    return [detail for detail in details if detail.text]


def _many_sites(sites: list[list[Leftover]]) -> list[Detail]:
    """A line for each operator and library line."""
    details = []
    for calls in sites[: _MOST_SITES - (len(sites) > _MOST_SITES)]:
        facts = [_IN_A_LINE[label].format(text) for label, text in _site(calls)]
        details.append(Detail("op", " ".join([times(calls[0].op, calls_by_op(calls).total()), *facts])))
    if rest := calls_by_op(call for calls in sites[len(details) :] for call in calls):
        details.append(Detail("op", f"{rest.total():,} more: {tally(rest)}"))
    return details
