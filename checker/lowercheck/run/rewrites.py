"""Summing the runs of passes into a pair's rewrites."""

from collections import Counter

import msgspec

from lowercheck.results import PassRun, Result, Rewrite


def add_rewrites(result: Result, runs: list[PassRun]) -> None:
    summed: dict[tuple[str, str], Rewrite] = {}
    for run in runs:
        if (new := run.rewrite) is not None:
            old = summed.get((new.stage, new.name))
            summed[new.stage, new.name] = msgspec.structs.replace(
                old or new,
                removed=_sum(old.removed if old else {}, new.removed),
                added=_sum(old.added if old else {}, new.added),
                changed=_sum(old.changed if old else {}, new.changed),
            )
    result.passes, result.rewrites = runs, list(summed.values())
    result.unchanged_passes = sum(not run.changed for run in runs)


def _sum(first: dict[str, int], second: dict[str, int]) -> dict[str, int]:
    return dict(sorted((Counter(first) + Counter(second)).items()))
