"""Judging what one call gave, with a second look where it seems to differ."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from lowercheck.worker.verify import faults, layers, margins, noise, views
from lowercheck.worker.verify.compare import Judge, distance, root_mean_square
from lowercheck.worker.verify.interpreter import Unrunnable
from lowercheck.worker.verify.outputs import Outputs
from lowercheck.worker.verify.partitions import Graphs
from lowercheck.worker.verify.reference import Scene
from lowercheck.worker.verify.search import Point, first_wrong
from lowercheck.worker.verify.tally import Tally

Timeline = Callable[[], list[Point]]
_MAX_TRACED = 8
_CLEARLY = 4  # times its limit: after one fault, the allowance for noise is only a guide


class Verdict:
    def __init__(self, tally: Tally, judge: Judge, scene: Scene, actual: Outputs) -> None:
        self._tally, self._judge, self._scene, self._actual = tally, judge, scene, actual

    def reach(self, timeline: Timeline, graphs: Graphs | None = None, inner: Sequence[Tensor] = ()) -> None:
        """`graphs` and the `inner` tensors of a simulation allow a closer look at a quantised program."""
        tally, judge, actual = self._tally, self._judge, self._actual
        worst = judge.worst(actual)
        if worst and worst.excess > 1:
            with tally.suspecting(faults.differs(self._scene.call, worst), self._scene.call):
                self._look_again(timeline, graphs, inner)
        elif worst:
            tally.agreed(worst)

    def _look_again(self, timeline: Timeline, graphs: Graphs | None, inner: Sequence[Tensor]) -> None:
        tally, judge, actual = self._tally, self._judge, self._actual
        self._widen()
        tally.gaps += [f"{name} is random" for name in sorted(judge.ignored)]
        if not (worst := judge.worst(actual)):
            return None
        # The layers of a later call also differ by what its buffers have gathered.
        is_close = graphs and judge.quantized and not judge.ignored and not self._scene.earlier
        strict, stray = replace(judge, noise={}), None
        if is_close and inner:
            near, stray = layers.compare(strict, self._scene, inner, actual)
            if near:
                return tally.agreed(near)
        if worst.excess > 1:
            return self._trace(timeline, stray)
        if is_close and graphs and self._differs_unrounded(graphs):
            return None
        if stray and graphs:
            fault = faults.differs(self._scene.call, strict.worst(actual) or worst, stray)
            points = graphs.timeline(self._scene)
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
            fault = faults.differs(self._scene.call, worst, reason)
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

    def _differs_unrounded(self, graphs: Graphs) -> bool:
        """Graphs whose activations are not rounded agree closely at any depth, so a wrong pass stands out."""
        scene, strict = self._scene, replace(self._judge, noise={}, spread={})
        known = len(self._tally.facts.faults)
        with contextlib.suppress(Unrunnable):  # it can only add a mismatch
            if not strict.agrees(graphs.unsimulated().run(scene)):
                exact = replace(scene, snapshot=views.unrounded(scene.snapshot))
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
        judge, scene = self._judge, self._scene
        judge.ignored = noise.random_outputs(scene)

        def movements(other: Outputs) -> Iterator[tuple[str, Tensor]]:
            for name, value in scene.outputs.items():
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
            for outputs in margins.tipped(scene, judge.precision):
                for name, moved in movements(outputs):
                    judge.close_calls[name] = judge.close_calls.get(name, False) | (moved > 0)
        for number in range(noise.TRIALS):
            if number >= 2 and judge.agrees(self._actual) and not judge.unlikely(self._actual):
                break
            with contextlib.suppress(Unrunnable):
                for name, moved in movements(noise.trial(scene, number, judge.precision)):
                    if judge.quantized and scene.outputs[name].is_floating_point():
                        judge.spread[name] = max(judge.spread.get(name, 0), root_mean_square(moved))


def _shape(value: object) -> torch.Size | None:
    return value.shape if isinstance(value, Tensor) else None
