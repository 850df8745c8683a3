"""A program as a strip in execution order, and its passes as a timeline."""

from collections import Counter
from itertools import groupby
from typing import NamedTuple

from lowercheck.results import PassRun, PassStage, Result, Step


class Partition(NamedTuple):
    number: int  # from 1, over all methods
    step: Step
    ops: int


class Stretch(NamedTuple):
    """Consecutive leftovers that belong to one finding."""

    finding: int | None  # its index
    ops: Counter[str]


class Phase(NamedTuple):
    """The passes of one stage."""

    stage: PassStage
    runs: list[tuple[int, PassRun]]  # with their numbers, from 1


def strips(result: Result, finding_of: dict[int, int]) -> dict[str, list[Partition | Stretch]]:
    """The blocks of each method. `finding_of` maps a leftover's id to its finding's index."""
    methods: dict[str, list[Partition | Stretch]] = {}
    partitions = 0
    for step in result.steps:
        blocks = methods.setdefault(step.method, [])
        if step.backend is not None:
            partitions += 1
            blocks.append(Partition(partitions, step, sum(step.ops.values())))
            continue
        finding, ops = None, step.ops
        if step.leftover is not None and step.leftover in finding_of:
            finding, ops = finding_of[step.leftover], ops or {result.leftovers[step.leftover].op: 1}
        if blocks and isinstance(last := blocks[-1], Stretch) and last.finding == finding:
            last.ops.update(ops)
        else:
            blocks.append(Stretch(finding, Counter(ops)))
    return methods


def timeline(result: Result) -> list[Phase]:
    """Every run when the result lists them; otherwise the passes that changed something, without times."""
    runs = result.passes or [
        PassRun(name=rewrite.name, stage=rewrite.stage, changed=True, rewrite=rewrite)
        for rewrite in result.rewrites
    ]
    return [
        Phase(stage, list(group)) for stage, group in groupby(enumerate(runs, 1), lambda run: run[1].stage)
    ]
