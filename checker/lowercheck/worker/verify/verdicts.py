"""From a run's outputs to a status, with a second look where they seem to differ."""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Literal

import torch

from lowercheck.results import Numerics
from lowercheck.worker import locations
from lowercheck.worker.observe.snapshot import Snapshot
from lowercheck.worker.verify import interpreter, layers, margins, noise
from lowercheck.worker.verify.compare import Difference, Judge, distance, root_mean_square
from lowercheck.worker.verify.eager import Outputs
from lowercheck.worker.verify.interpreter import Unrunnable
from lowercheck.worker.verify.program import LoweredProgram
from lowercheck.worker.verify.search import Point, first_wrong

Timeline = Callable[[], list[Point]]


def verdict(
    judge: Judge, reference: Snapshot, inputs: list[Any], actual: Outputs, timeline: Timeline
) -> Numerics:
    doubts = [] if judge.agrees(actual) else _widen(judge, reference, inputs, actual)
    worst = judge.worst(actual)
    if worst is None:
        return Numerics(reason="; ".join(doubts) or "it has no output to compare")
    found = _measured(worst, "mismatch")
    if worst.excess > 1:
        found.reason = worst.remark and f"{worst.output} {worst.remark}"
        _blame(found, timeline(), judge)
    else:
        doubts += [
            f"{name} moves too much under rounding alone to be compared closely"
            for name in judge.too_sensitive()
        ] or [f"{name} differs by more than rounding is likely to explain" for name in judge.unlikely(actual)]
        found.status, found.reason = "partial" if doubts else "match", "; ".join(doubts) or None
    return found


def by_layer(
    judge: Judge, reference: Snapshot, inputs: list[Any], program: LoweredProgram, earlier: Timeline
) -> Numerics | None:
    """Settles outputs that needed the allowance for noise, where the program's layers can."""
    if not judge.noise or judge.ignored or not program.layers:
        return None
    inner, strict, actual = layers.Layers(program.layers), replace(judge, noise={}), program.outputs
    near = replace(strict, expected=inner.follow(reference, inputs, only_rounding=True).outputs)
    if near.agrees(actual):
        return _measured(near.worst(actual), "match")
    far = inner.follow(reference, inputs, only_rounding=False)
    stray = layers.first_stray(reference, inputs, far, judge.allowed_steps)
    if not stray or not replace(strict, expected=far.outputs).agrees(actual):
        return None
    found = _measured(strict.worst(actual), "mismatch")
    module = locations.innermost_module(stray.op.modules)
    found.reason = (
        f"it begins at {stray.op.form.name}{f' in module {module}' if module else ''}, "
        f"which is {stray.steps} quantisation steps off where {stray.allowed:g} are allowed"
    )
    _blame(found, earlier() + program.timeline(), judge)
    return found


def _measured(worst: Difference | None, status: Literal["match", "mismatch"]) -> Numerics:
    assert worst
    error, tolerance = rounded(worst.error), rounded(worst.tolerance)
    return Numerics(status=status, output=worst.output, error=error, tolerance=tolerance)


def _blame(found: Numerics, timeline: list[Point], judge: Judge) -> None:
    names = first_wrong(timeline, judge.agrees)
    found.pass_, found.span = (names[0], []) if len(names) == 1 else (None, names)


def _widen(judge: Judge, reference: Snapshot, inputs: list[Any], actual: Outputs) -> list[str]:
    """Allow for what a correct program may do differently. Returns what then goes unchecked."""
    judge.ignored = noise.random_outputs(reference, inputs)
    plain = interpreter.run(reference, inputs)

    def movements(other: Outputs) -> Iterator[tuple[str, Any]]:
        for name, value in plain.items():
            if (
                isinstance(value, torch.Tensor)
                and name in judge.expected
                and value.shape == other[name].shape
            ):
                moved = distance(value, other[name])
                judge.noise[name] = torch.maximum(judge.noise.get(name, moved), moved)
                yield name, moved

    # A run may fail, as when an index is moved out of range.
    with contextlib.suppress(Unrunnable):
        for outputs in margins.tipped(reference, inputs, judge.precision):
            for name, moved in movements(outputs):
                judge.close_calls[name] = judge.close_calls.get(name, False) | (moved > 0)
    for number in range(noise.TRIALS):
        if number >= 2 and judge.agrees(actual) and not judge.unlikely(actual):
            break
        with contextlib.suppress(Unrunnable):
            for name, moved in movements(noise.trial(reference, inputs, number, judge.precision)):
                if judge.quantized and plain[name].is_floating_point():
                    judge.spread[name] = max(judge.spread.get(name, 0), root_mean_square(moved))
    return [f"{name} is random" for name in sorted(judge.ignored)]


def rounded(number: float) -> float | None:
    return float(f"{number:.4g}") if math.isfinite(number) else None
