"""What kind of rewrite a pass made, and how often."""

import re

from lowercheck.results import Rewrite

# What every model goes through, whatever it holds.
ROUTINE = {"run_decompositions", "to_edge", "prepare_pt2e", "convert_pt2e", "ToOutVarPass"}
# "Fuse" also names passes that merge copies of one thing.
_FUSION = re.compile(r"fuse_?+(?!consecutive|constant|duplicate|equal|view)", re.IGNORECASE)


def is_routine(rewrite: Rewrite) -> bool:
    return not rewrite.team and (rewrite.stage == "emit" or bool(ROUTINE & {rewrite.name, rewrite.inside}))


def kind_of(rewrite: Rewrite) -> str:
    """Passes do not declare a kind, so this goes by their effect and their name."""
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


def times_applied(rewrite: Rewrite) -> int:
    """A fusion leaves one operator for each match, and a decomposition takes one."""
    sides = [sum(side.values()) for side in (rewrite.removed, rewrite.added) if side]
    return min(sides) if sides else max(rewrite.changed.values(), default=1)
