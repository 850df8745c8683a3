"""Which fusions, and which of the team's own passes, apply more or less often than at the base."""

from collections import Counter
from collections.abc import Iterator

from lowercheck.compare.call_diff import unpaired_sites
from lowercheck.policy.rewrites import kind_of, times_applied
from lowercheck.results import Result, Rewrite, RewriteChange, Site


def rewrite_changes(base: Result, head: Result) -> Iterator[RewriteChange]:
    """A count that falls is worse only if its operators are still there: a model may just have shrunk."""
    before, now = _fusions_and_own_passes(base), _fusions_and_own_passes(head)
    known = bool(base.final_ops and head.final_ops)
    survivors = _unfused(base), _unfused(head)
    for name, rewrites in (now | before).items():
        old, new = (sum(map(times_applied, side.get(name, []))) for side in (before, now))
        if old == new:
            continue
        fusion = all(one.kind == "pattern" or not one.team for one in rewrites)
        change = RewriteChange(name=name, fusion=fusion, base=old, head=new)
        growth = {op: survivors[1][op] - survivors[0][op] for one in rewrites for op in one.removed}
        if new < old and growth and (not known or max(growth.values()) > 0):
            # The operator that a match has just one of stands for the match.
            telling = min(growth, key=lambda op: (growth[op] <= 0, abs(growth[op] - (old - new)), op))
            change.trend, change.unmatched = "worse", _new_sites(base, head, telling) if known else []
        elif new > old and known and growth and max(growth.values()) <= 0 > min(growth.values()):
            change.trend = "better"
        yield change


def rewrites_only_in(result: Result, other: Result) -> list[str]:
    known = {rewrite.name for rewrite in other.rewrites}
    return list(dict.fromkeys(rewrite.name for rewrite in result.rewrites if rewrite.name not in known))


def _fusions_and_own_passes(result: Result) -> dict[str, list[Rewrite]]:
    wanted: dict[str, list[Rewrite]] = {}
    for rewrite in result.rewrites:
        if kind_of(rewrite) in ("fusion", "yours"):
            wanted.setdefault(rewrite.name, []).append(rewrite)
    return wanted


def _unfused(result: Result) -> Counter[str]:
    """The final graph's operators, and those that a backend split or replaced instead of fusing them."""
    calls: Counter[str] = Counter()
    for site in result.final_ops:
        calls[site.op] += site.count
    for rewrite in result.rewrites:
        if kind_of(rewrite) in ("decomposition", "replacement"):
            calls.update(rewrite.removed)
    return calls


def _new_sites(base: Result, head: Result, op: str) -> list[Site]:
    _, new = unpaired_sites(base.final_ops, head.final_ops)
    return sorted((site for site in new if site.op == op and site.file), key=lambda site: -site.count)
