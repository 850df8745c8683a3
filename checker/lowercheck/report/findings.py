"""A result's findings, worded once for all formats."""

from collections.abc import Iterator, Sequence

from lowercheck.policy.phrases import counted
from lowercheck.report import failures
from lowercheck.report.diagnostic import Detail, Diagnostic, across_targets, library
from lowercheck.report.folding import Group, calls_by_op, fold
from lowercheck.report.text import listed, named, tally, times
from lowercheck.results import Change, Leftover, Refusal, Report, Result

_MOST_SITES = 6


def report_findings(report: Report) -> list[Diagnostic]:
    changes = changes_by_pair(report)
    return across_targets(
        finding
        for result in report.results
        for finding in pair_findings(result, changes.get((result.model, result.target)))
    )


def changes_by_pair(report: Report) -> dict[tuple[str, str], Change]:
    changes = report.comparison.changes if report.comparison else []
    return {(change.model, change.target): change for change in changes}


def pair_findings(result: Result, change: Change | None = None) -> Iterator[Diagnostic]:
    if result.error:
        crash = failures.crash(result, result.error)
        crash.new = bool(change and change.base_status != result.status)
        yield crash
    if result.numerics.status == "mismatch":
        mismatch = failures.mismatch(result)
        mismatch.new = bool(change and (change.head_numerics or change.kind == "added"))
        yield mismatch
    alike: dict[object, list[Refusal]] = {}
    for refusal in result.refused:
        alike.setdefault((refusal.op, refusal.reason, refusal.file, refusal.line), []).append(refusal)
    for refusals in alike.values():
        yield _refusal(result, refusals)
    new = {(one.op, one.module, one.method) for one in change.new_leftovers} if change else set()
    for group in fold(result):
        leftovers = _leftovers(result, group)
        leftovers.new = any((one.op, one.module, one.method) in new for one in group.members)
        yield leftovers
    for finding in result.findings:
        yield Diagnostic(
            level=finding.level, model=result.model, targets=[result.target], title=finding.message
        )


def _refusal(result: Result, refusals: list[Refusal]) -> Diagnostic:
    first = refusals[0]
    calls = _calls_of(first.op, sum(refusal.count for refusal in refusals))
    return Diagnostic(
        level="error",
        model=result.model,
        targets=[result.target],
        title=f"the delegate holds {calls}, which the backend's own checks refuse",
        place=first,
        why=[Detail("why", first.reason)],
        details=[
            *_site(refusals),
            Detail("effect", "the delegate may fail or give wrong results on a device"),
        ],
        explainable=True,
    )


def _leftovers(result: Result, group: Group) -> Diagnostic:
    first = group.causes[0]
    sites: dict[tuple[str, str | None, int | None], list[Leftover]] = {}
    for cause in group.causes:
        sites.setdefault((cause.op, cause.library_file, cause.library_line), []).append(cause)
    details = _site(group.causes) if len(sites) == 1 else _many_sites(list(sites.values()))
    if knock_ons := calls_by_op(group.followers("knock-on")):
        details.append(Detail("drags", f"{knock_ons.total():,} more with it: {tally(knock_ons)}"))
    if nodes := calls_by_op(group.followers("quantize")).total():
        details.append(Detail("adds", f"{counted(nodes, 'quantise or dequantise node')} around it"))
    return Diagnostic(
        level="accepted" if group.accepted else "error",
        model=result.model,
        targets=[result.target],
        title=_leftover_title(group),
        place=first,
        why=[Detail("why", first.reason), *_kernels(group), *_acceptance(group)],
        details=details,
        explainable=not group.accepted,
        leftovers=[member.id for member in group.members],
    )


def _leftover_title(group: Group) -> str:
    calls = calls_by_op(group.own or group.members)
    what = _calls_of(*calls.most_common()[0]) if len(calls) == 1 else f"{calls.total():,} operators"
    one = calls.total() == 1
    if taker := (group.own or group.members)[0].taken_by:
        title = f"{what} {'falls' if one else 'fall'} back to {named(taker)}"
    else:
        title = f"{what} {'stays' if one else 'stay'} on the CPU"
    if group.own:
        return title if len(calls) == 1 else f"{title}: {tally(calls, 3)}"
    causes = listed((named(cause.op) for cause in group.causes), 3)
    return f"{title} because of {'the accepted ' if group.causes[0].accepted else ''}{causes}"


def _calls_of(op: str, count: int) -> str:
    return named(op) if count == 1 else f"{count:,} calls of {named(op)}"


def _kernels(group: Group) -> Iterator[Detail]:
    on_cpu = [member for member in group.members if member.taken_by is None]
    if missing := listed(named(member.op) for member in on_cpu if member.kernel == "none"):
        unless = " unless you link one" if group.accepted else ""
        yield Detail("kernel", f"the program will not load{unless}: there is no CPU kernel for {missing}")
    # Every quantised program needs the kernels of its quantise nodes, so they are no news.
    special = [member for member in on_cpu if member.kernel == "other" and member.role != "quantize"]
    for name in dict.fromkeys(member.kernel_library for member in special):
        ops = listed(named(member.op) for member in special if member.kernel_library == name)
        needed = f"ExecuTorch's {named(name)} kernels" if name else "kernels beyond the portable ones"
        yield Detail("kernel", f"the app must link {needed} for {ops}")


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
        Detail("from", listed(named(leftover.call) for leftover in leftovers if leftover.call)),
        Detail("module", listed((named(call.module) for call in calls if call.module), 3)),
        Detail("method", "" if set(methods) == {"forward"} else listed(map(named, methods))),
        *library(calls[0]),
    ]
    return [detail for detail in details if detail.text]


def _many_sites(sites: list[list[Leftover]]) -> list[Detail]:
    """A line for each operator and library line."""
    forms = {"tensors": "({})", "from": "from {}", "module": "in {}", "method": "of {}", "library": "at {}"}
    details = []
    for calls in sites[: _MOST_SITES - (len(sites) > _MOST_SITES)]:
        facts = [forms[label].format(text) for label, text in _site(calls)]
        details.append(Detail("op", " ".join([times(calls[0].op, calls_by_op(calls).total()), *facts])))
    if rest := calls_by_op(call for calls in sites[len(details) :] for call in calls):
        details.append(Detail("op", f"{rest.total():,} more: {tally(rest)}"))
    return details
