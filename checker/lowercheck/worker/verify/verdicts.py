"""Judging what one call gave, with a second look where it seems to differ."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from lowercheck.worker.verify import close_calls, faults, layers, noise, views
from lowercheck.worker.verify.compare import Judge, distance, root_mean_square
from lowercheck.worker.verify.interpreter import Unrunnable
from lowercheck.worker.verify.outputs import Outputs
from lowercheck.worker.verify.partitions import LoweredGraphs
from lowercheck.worker.verify.reference import ReferenceCall
from lowercheck.worker.verify.search import Checkpoint, first_wrong
from lowercheck.worker.verify.tally import Tally

Timeline = Callable[[], list[Checkpoint]]
_MAX_TRACED = 8
_CLEARLY = 4  # times its limit: after one fault, the allowance for noise is only a guide


class Verdict:
    def __init__(self, tally: Tally, judge: Judge, ref_call: ReferenceCall, actual: Outputs) -> None:
        self._tally, self._judge, self._ref_call, self._actual = tally, judge, ref_call, actual

    def reach(self, timeline: Timeline, graphs: LoweredGraphs, inner: Sequence[Tensor]) -> None:
        """`graphs` and the `inner` tensors of a simulation allow a closer look at a quantised program."""
        tally, judge, actual = self._tally, self._judge, self._actual
        worst = judge.worst(actual)
        if worst and worst.excess > 1:
            with tally.suspecting(faults.differs(self._ref_call.call, worst), self._ref_call.call):
                self._look_again(timeline, graphs, inner)
        elif worst:
            tally.agreed(worst)

    def _look_again(self, timeline: Timeline, graphs: LoweredGraphs, inner: Sequence[Tensor]) -> None:
        tally, judge, actual = self._tally, self._judge, self._actual
        self._widen()
        tally.gaps += [f"{name} is random" for name in sorted(judge.ignored)]
        if not (worst := judge.worst(actual)):
            return None
        # The layers of a later call also differ by what its buffers have gathered.
        can_look_closer = judge.quantized and not judge.ignored and not self._ref_call.earlier
        strict, stray = replace(judge, noise={}), None
        if can_look_closer and inner:
            near, stray = layers.compare(strict, self._ref_call, inner, actual)
            if near:
                return tally.agreed(near)
        if worst.excess > 1:
            return self._trace(timeline, stray)
        if can_look_closer and self._differs_unrounded(graphs):
            return None
        if stray:
            fault = faults.differs(self._ref_call.call, strict.worst(actual) or worst, stray)
            points = graphs.timeline(self._ref_call)
            return tally.add(
                faults.begins_at(tally.ownership, fault, points[first_wrong(points, judge.agrees)])
            )
        tally.agreed(worst)
        tally.gaps += [
            f"{name} moves too much under rounding alone to be compared closely"
            for name in judge.too_sensitive()
        ] or [f"{name} differs by more than rounding is likely to explain" for name in judge.unlikely(actual)]
        return None

    def _trace(self, timeline: Timeline, reason: str | None = None) -> None:
        """After each step that changes the numbers, the later ones are held against what it gave."""
        tally, judge = self._tally, self._judge
        tally.traced += 1
        if tally.traced > _MAX_TRACED:
            return tally.gaps.append("later calls differ too, and were not traced to a pass")
        points, worst = timeline(), judge.worst(self._actual)
        while worst:
            span = first_wrong(points, judge.agrees)
            fault = faults.differs(self._ref_call.call, worst, reason)
            tally.add(faults.begins_at(tally.ownership, fault, points[span]))
            culprit, points, reason = points[span][-1], points[span.stop :], None
            given = culprit.run() if culprit.run and points else {}
            if not all(
                name in given and _shape(given[name]) == _shape(value)
                for name, value in judge.expected.items()
            ):
                break
            judge = replace(judge, expected={name: given[name] for name in judge.expected})
            worst = judge.worst(self._actual)
            worst = worst if worst and worst.excess > _CLEARLY else None
        return None

    def _differs_unrounded(self, graphs: LoweredGraphs) -> bool:
        """Graphs whose activations are not rounded agree closely at any depth, so a wrong pass stands out."""
        ref_call, strict = self._ref_call, replace(self._judge, noise={}, spread={})
        known = len(self._tally.facts.faults)
        with contextlib.suppress(Unrunnable):  # it can only add a mismatch
            if not strict.agrees(graphs.unsimulated().run(ref_call)):
                exact = replace(ref_call, snapshot=views.unrounded(ref_call.snapshot))
                viewed = graphs.viewed(views.unrounded)
                judge = replace(strict, expected={name: exact.outputs[name] for name in strict.expected})
                Verdict(self._tally, judge, exact, viewed.run(exact)).only_faults(
                    lambda: viewed.timeline(exact)
                )
        return len(self._tally.facts.faults) > known

    def only_faults(self, timeline: Timeline) -> None:
        """For a comparison that proves nothing about the program when it agrees."""
        if not self._judge.agrees(self._actual):
            self._widen()
            if not self._judge.agrees(self._actual):
                self._trace(timeline)

    def _widen(self) -> None:
        """Allow for what a correct program may do differently."""
        judge, ref_call = self._judge, self._ref_call
        judge.ignored = noise.random_outputs(ref_call)

        def movements(other: Outputs) -> Iterator[tuple[str, Tensor]]:
            for name, value in ref_call.outputs.items():
                if (
                    isinstance(value, Tensor)
                    and name in judge.expected
                    and value.shape == _shape(other.get(name))
                ):
                    moved = distance(value, other[name])
                    judge.noise[name] = torch.maximum(judge.noise.get(name, moved), moved)
                    yield name, moved

        # A run may fail, as when an index is moved out of range.
        with contextlib.suppress(Unrunnable):
            for outputs in close_calls.tipped_both_ways(ref_call, judge.precision):
                for name, moved in movements(outputs):
                    judge.close_calls[name] = judge.close_calls.get(name, False) | (moved > 0)
        for number in range(noise.TRIALS):
            if number >= 2 and judge.agrees(self._actual) and not judge.unlikely(self._actual):
                break
            with contextlib.suppress(Unrunnable):
                for name, moved in movements(noise.trial(ref_call, number, judge.precision)):
                    if judge.quantized and ref_call.outputs[name].is_floating_point():
                        judge.spread[name] = max(judge.spread.get(name, 0), root_mean_square(moved))


def _shape(value: object) -> torch.Size | None:
    return value.shape if isinstance(value, Tensor) else None
