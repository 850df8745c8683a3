"""What the passes did, the telling rewrites before the housekeeping."""

from collections.abc import Iterable

from lowercheck.report.text import named, tally
from lowercheck.results import Result, Rewrite
from lowercheck.review.phrases import counted

KINDS = ("yours", "fusion", "decomposition", "replacement", "housekeeping")
STAGES = {"quantize": "before quantisation", "edge": "edge", "backend": "backend", "emit": "emit"}


def kind_of(rewrite: Rewrite) -> str:
    """Passes do not declare a kind, so this goes by their effect and their name. It only sets the order."""
    name = rewrite.name.lower()
    if rewrite.team:
        return "yours"
    if rewrite.kind == "pattern" or ("fuse" in name and rewrite.removed and rewrite.added):
        return "fusion"
    if "decompos" in name and rewrite.removed:
        return "decomposition"
    if rewrite.removed and rewrite.added and rewrite.stage != "emit":
        return "replacement"
    return "housekeeping"


def ranked(rewrites: Iterable[Rewrite]) -> list[Rewrite]:
    return sorted(rewrites, key=lambda rewrite: KINDS.index(kind_of(rewrite)))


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


def headline_names(result: Result, most: int = 2) -> tuple[list[str], int]:
    """The names of the most telling rewrites, and how many others there are."""
    names = list(dict.fromkeys(rewrite.name for rewrite in ranked(result.rewrites)))
    return names[:most], len(names[most:])


def idle_passes(result: Result) -> list[str]:
    """The passes that changed nothing in any run; known only when the result lists its passes."""
    busy = {run.name for run in result.passes if run.changed}
    return list(dict.fromkeys(run.name for run in result.passes if run.name not in busy))
