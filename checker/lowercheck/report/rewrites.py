"""What the passes did, the telling rewrites before the housekeeping."""

import re
from collections.abc import Iterable

from lowercheck.policy.phrases import counted, listed, named, tally
from lowercheck.results import Report, Result, Rewrite

KINDS = ("yours", "fusion", "decomposition", "replacement", "housekeeping")
STAGES = {"quantize": "before quantisation", "edge": "edge", "backend": "backend", "emit": "emit"}

# What every model goes through, whatever it holds.
_ROUTINE = {"run_decompositions", "to_edge", "prepare_pt2e", "convert_pt2e", "ToOutVarPass"}
# "Fuse" also names passes that merge copies of one thing.
_FUSION = re.compile(r"fuse_?+(?!consecutive|constant|duplicate|equal|view)", re.IGNORECASE)


def is_routine(rewrite: Rewrite) -> bool:
    return not rewrite.team and (rewrite.stage == "emit" or bool(_ROUTINE & {rewrite.name, rewrite.inside}))


def kind_of(rewrite: Rewrite) -> str:
    """Passes do not declare a kind, so this goes by their effect and their name. No verdict rests on it."""
    if rewrite.team:
        return "yours"
    if rewrite.kind == "pattern":
        return "fusion"
    if is_routine(rewrite) or not rewrite.removed:
        return "housekeeping"
    if _FUSION.search(rewrite.name):
        return "fusion"
    if "decompos" in rewrite.name.lower():
        return "decomposition"
    return "replacement" if rewrite.added else "housekeeping"


def ranked(rewrites: Iterable[Rewrite]) -> list[Rewrite]:
    return sorted(rewrites, key=lambda one: (KINDS.index(kind_of(one)), is_routine(one), one.kind == "pass"))


def telling(rewrites: Iterable[Rewrite]) -> list[str]:
    """The names of all but the housekeeping, the most telling first."""
    return list(dict.fromkeys(one.name for one in ranked(rewrites) if kind_of(one) != "housekeeping"))


def housekeeping_names(report: Report) -> set[str]:
    """A comparison has only names. One that this run never saw may be anything, so it is not among these."""
    rewrites = [rewrite for result in report.results for rewrite in result.rewrites]
    return (_ROUTINE | {rewrite.name for rewrite in rewrites}) - set(telling(rewrites))


def digest(rewrites: Iterable[Rewrite], most: int = 2) -> str:
    """The most telling names, and a count of the others."""
    rewrites = list(rewrites)
    leading = telling(rewrites)[:most]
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
