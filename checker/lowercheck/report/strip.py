"""A program as a strip in execution order, and its passes as a timeline."""

from collections import Counter, defaultdict
from typing import NamedTuple

from lowercheck.policy.phrases import listed
from lowercheck.results import PassRun, PassStage, Result, Rewrite, Step

_WIDTH_OF_A_REWRITE = 6  # where an idle run has 1
_MOST_REWRITES = 100  # a backend runs its passes again for each partition


class PartitionBlock(NamedTuple):
    number: int  # from 1, over all methods
    step: Step
    ops: int


class LeftoverBlock(NamedTuple):
    """Consecutive leftovers that belong to one finding."""

    finding: int | None  # its index
    ops: Counter[str]
    nodes: Counter[str]  # the quantise nodes around them

    @property
    def shown(self) -> Counter[str]:
        return self.ops or self.nodes


class Tick(NamedTuple):
    """A run that changed the graph, or consecutive runs that did not."""

    number: int  # of its first run, from 1
    runs: list[PassRun]

    @property
    def rewrite(self) -> Rewrite | None:
        return self.runs[0].rewrite

    @property
    def width(self) -> int:
        return _WIDTH_OF_A_REWRITE if self.rewrite else len(self.runs)

    @property
    def title(self) -> str:
        names = listed((run.name for run in self.runs), 8)
        return names if self.rewrite else f"No change: {names}"


class Phase(NamedTuple):
    """The passes of one stage."""

    stage: PassStage
    ticks: list[Tick]


class Timeline(NamedTuple):
    phases: list[Phase]
    summed: bool  # each pass once, at its first change, and none that changed nothing


def strips(result: Result, finding_of: dict[int, int]) -> dict[str, list[PartitionBlock | LeftoverBlock]]:
    """The blocks of each method. `finding_of` maps a leftover's id to its finding's index."""
    methods: dict[str, list[PartitionBlock | LeftoverBlock]] = {}
    partitions = 0
    for step in result.steps:
        blocks = methods.setdefault(step.method, [])
        if step.backend is not None:
            partitions += 1
            blocks.append(PartitionBlock(partitions, step, sum(step.ops.values())))
            continue
        leftover = None if step.leftover is None else result.leftovers[step.leftover]
        finding = finding_of.get(leftover.id) if leftover else None
        if not (blocks and isinstance(last := blocks[-1], LeftoverBlock) and last.finding == finding):
            blocks.append(last := LeftoverBlock(finding, Counter(), Counter()))
        counts = last.nodes if leftover and leftover.role == "quantize" else last.ops
        counts.update(step.ops or ({leftover.op: 1} if leftover else {}))
    return methods


def timeline(result: Result) -> Timeline:
    """Every run, when the result lists them and they are few enough to tell apart."""
    summed = not result.passes or sum(run.rewrite is not None for run in result.passes) > _MOST_REWRITES
    phases: list[Phase] = []
    for number, run in enumerate(_summed(result) if summed else result.passes, 1):
        if not phases or phases[-1].stage != run.stage:
            phases.append(Phase(run.stage, []))
        ticks = phases[-1].ticks
        if ticks and not ticks[-1].rewrite and not run.rewrite:
            ticks[-1].runs.append(run)
        else:
            ticks.append(Tick(number, [run]))
    return Timeline(phases, summed)


def _summed(result: Result) -> list[PassRun]:
    seconds: dict[tuple[str, str], float] = defaultdict(float)
    for run in result.passes:
        seconds[run.stage, run.name] += run.seconds
    return [
        PassRun(
            name=one.name, stage=one.stage, changed=True, seconds=seconds[one.stage, one.name], rewrite=one
        )
        for one in result.rewrites
    ]
