"""What the passes did, the telling rewrites before the housekeeping."""

import re
from collections.abc import Iterable
from itertools import starmap

from lowercheck.policy.phrases import counted, listed, named, tally
from lowercheck.policy.rewrites import ROUTINE, is_routine, kind_of, times_applied
from lowercheck.results import Report, Result, Rewrite

KINDS = ("yours", "fusion", "decomposition", "replacement", "housekeeping")
STAGES = {"quantize": "before quantisation", "edge": "edge", "backend": "backend", "emit": "emit"}

_QUANTIZE = "quantized_decomposed."
_TRIMMINGS = re.compile(r"^_*(native_)?|(_copy|_legit.*)$")


def ranked(rewrites: Iterable[Rewrite]) -> list[Rewrite]:
    return sorted(rewrites, key=lambda one: (KINDS.index(kind_of(one)), is_routine(one), one.kind == "pass"))


def notable_names(rewrites: Iterable[Rewrite]) -> list[str]:
    """The names of all but the housekeeping, the most telling first."""
    return list(dict.fromkeys(one.name for one in ranked(rewrites) if kind_of(one) != "housekeeping"))


def housekeeping_names(report: Report) -> set[str]:
    """A comparison has only names. One that this run never saw may be anything, so it is not among these."""
    rewrites = [rewrite for result in report.results for rewrite in result.rewrites]
    return (ROUTINE | {rewrite.name for rewrite in rewrites}) - set(notable_names(rewrites))


def rewritten_pairs(report: Report, kinds: tuple[str, ...] = ("added", "changed")) -> list[Result]:
    """The pairs with rewrites, less those that a base shows to be as they were."""
    found, rewritten = report.comparison, [result for result in report.results if result.rewrites]
    if found is None or found.problem:
        return rewritten
    changed = {(change.model, change.target) for change in found.changes if change.kind in kinds}
    return [result for result in rewritten if (result.model, result.target) in changed]


def pairs_with_no_base(report: Report) -> list[Result]:
    """Of those that lowered."""
    return [result for result in rewritten_pairs(report, ("added",)) if not result.error]


def story(result: Result, most: int = 3) -> str:
    """What happened to the pair's graph, in a line or two."""
    told = [(kind, one) for one in result.rewrites if (kind := kind_of(one)) != "housekeeping"]
    told += [  # the one routine step that a reviewer knows by its effect
        ("fusion", Rewrite(name=one.name, removed=norms))
        for one in result.rewrites
        if one.name == "prepare_pt2e" and (norms := {op: n for op, n in one.removed.items() if "_norm" in op})
    ]
    told.sort(key=lambda each: (KINDS.index(each[0]), -times_applied(each[1])))
    others = [counted(len(told) - most, "other rewrite")] if told[most:] else []
    deeds = "; ".join([*starmap(_deed, told[:most]), *others]) or "nothing was fused or split"
    before = sum(method.operators for method in result.methods.values())
    if not (before and result.final_ops):
        return deeds
    after = sum(site.count for site in result.final_ops)
    return f"{counted(before, 'operator')} {'stayed' if after == before else 'became'} {after:,}: {deeds}"


def _deed(kind: str, rewrite: Rewrite) -> str:
    count = times_applied(rewrite)
    often = "once" if count == 1 else f"{count:,} times"
    removed, added = _operators(rewrite.removed), _operators(rewrite.added)
    if kind == "yours":
        return f"your {named(rewrite.name)} applied {often}"
    if rewrite.kind == "pattern" or not removed:
        return f"{named(rewrite.name)} {'fused' if kind == 'fusion' else 'applied'} {often}"
    if kind == "fusion":
        return f"{removed} fused {often}" if added else f"{count:,} {removed} folded into the layer before"
    if not added:
        return f"{count:,} {removed} removed"
    return f"{count:,} {removed} {'split into' if kind == 'decomposition' else 'replaced by'} {added}"


def _operators(counts: dict[str, int]) -> str:
    """By the names that they have in a model's code."""
    ranked_ = sorted((op for op in counts if not op.startswith(_QUANTIZE)), key=lambda op: -counts[op])
    bare = (op.split(".")[1] if op.count(".") == 2 else op for op in ranked_)
    return listed((named(_TRIMMINGS.sub("", name)) for name in bare), 3, "others")


def digest(rewrites: Iterable[Rewrite], most: int = 2) -> str:
    """The most telling names, and a count of the others."""
    rewrites = list(rewrites)
    leading = notable_names(rewrites)[:most]
    others = len({rewrite.name for rewrite in rewrites}) - len(leading)
    if not leading:
        return f"{others:,} housekeeping" if others else ""
    return listed([*map(named, leading), *([f"{others:,} more"] if others else [])], most + 1)


def effect(rewrite: Rewrite, most: int = 4) -> str:
    removed, added = tally(rewrite.removed, most), tally(rewrite.added, most)
    if removed and added:
        parts = [f"{removed} → {added}"]
    else:
        parts = [f"removes {removed}"] if removed else [f"adds {added}"] if added else []
    for what, count in rewrite.changed.items():
        if what.startswith("constants "):
            parts.append(f"{counted(count, 'constant')} {what.removeprefix('constants ')}")
        else:
            parts.append(f"{what} changed in {counted(count, 'node')}")
    return "; ".join(parts)


def origin(rewrite: Rewrite) -> str:
    return STAGES[rewrite.stage] + (f", inside {named(rewrite.inside)}" if rewrite.inside else "")


def idle_passes(result: Result) -> list[str]:
    """The passes that changed nothing in any run; known only when the result lists its passes."""
    busy = {run.name for run in result.passes if run.changed}
    return list(dict.fromkeys(run.name for run in result.passes if run.name not in busy))
