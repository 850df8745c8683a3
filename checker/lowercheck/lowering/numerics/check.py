"""A pair's numeric check: what is compared with what, and what the outcome may claim."""

import math
import re
import traceback
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from lowercheck.config.plan import Pipeline
from lowercheck.lowering import graphs
from lowercheck.lowering.exporting import Exported
from lowercheck.lowering.numerics import interpreter, noise, views
from lowercheck.lowering.numerics.compare import Judge, distance, peak_of, root_mean_square
from lowercheck.lowering.numerics.eager import Outputs
from lowercheck.lowering.numerics.interpreter import Unrunnable
from lowercheck.lowering.numerics.program import LoweredProgram
from lowercheck.lowering.numerics.search import Point, first_wrong
from lowercheck.lowering.numerics.views import View
from lowercheck.lowering.observations import Observations
from lowercheck.lowering.recording.recorder import Track
from lowercheck.lowering.recording.snapshot import Snapshot
from lowercheck.results import Numerics

_SEVERITY = ("mismatch", "skipped", "partial", "match")
_TOO_SENSITIVE = 0.25  # of the peak: a tolerance this wide proves little
_APPROXIMATED = re.compile(r"aten\.(a(rc)?(sin|cos|tan)[h2]?|sinh|log1p|expm1|erfinv|[cs]?elu)_?\.")


class NumericCheck:
    def __init__(self, seen: Observations, settings: Pipeline) -> None:
        self._seen, self._settings = seen, settings
        self._methods: dict[str, tuple[Exported, Track]] = {}
        self._floats: dict[str, Numerics] = {}  # the checks of the passes before quantisation
        self._unquantized: dict[str, Snapshot] = {}
        self._calibrated: set[str] = set()  # the buffers that calibration has updated

    def before_quantization(self, name: str, method: Exported, track: Track) -> None:
        """Now, because calibration is about to change the model's buffers."""
        if self._settings.numerics and name not in self._floats:
            with torch.random.fork_rng(devices=[]), self._seen.recorder.paused():
                self._floats[name] = _guarded(partial(self._check_float, method, track))
            self._unquantized[name] = track.moments[0].snapshot
            self._calibrated |= _buffers(method.outputs)
        del track.moments[:-1]

    def start(self, methods: dict[str, Exported], tracks: dict[str, Track]) -> None:
        self._methods = {name: (method, tracks[name]) for name, method in methods.items()}

    def so_far(self, reason: str) -> Numerics:
        wrong = (found for found in self._floats.values() if found.status == "mismatch")
        return next(wrong, Numerics(reason=reason))

    def finish(self) -> Numerics:
        if not self._settings.numerics:
            return Numerics(reason="the config turns the check off")
        outcomes = []
        with self._seen.recorder.paused():
            for name in self._methods:
                found, floats = _guarded(partial(self._check_lowered, name)), self._floats.get(name)
                if floats and floats.status == "mismatch":
                    found = floats
                elif floats and floats.status != "match" and found.status == "match":
                    found.status, found.reason = "partial", f"the passes before quantisation: {floats.reason}"
                if len(self._methods) > 1 and found.reason:
                    found.reason = f"in {name}, {found.reason}"
                outcomes.append(found)
        return min(outcomes, key=lambda found: _SEVERITY.index(found.status))

    def _check_float(self, method: Exported, track: Track) -> Numerics:
        reference, inputs = track.moments[0].snapshot, method.inputs()
        # Methods share their buffers, and the model's own outputs are from before any calibration.
        expected = (not self._calibrated and method.outputs) or interpreter.run(reference, inputs)
        judge = replace(self._judge(reference, expected), finite_only=True)
        points = _points(track, inputs)
        return _verdict(judge, reference, inputs, points[-1].run(), lambda: points)

    def _check_lowered(self, name: str) -> Numerics:
        method, track = self._methods[name]
        reference, inputs = track.moments[0].snapshot, method.inputs()
        quantized = any(graphs.is_quantize(op.form.name) for op in reference.everything)
        by_us = name in self._floats
        expected = (not by_us and method.outputs) or interpreter.run(reference, inputs)
        judge = replace(self._judge(reference, expected), steps=_steps(reference), quantized=quantized)
        look = partial(self._look, name)
        try:
            found, program = look(judge)
        except Unrunnable as error:  # the graphs before the runtime are no substitute, but may be wrong
            further, _ = _attempted(look, judge, views.completed)
            return further if further.status == "mismatch" else Numerics(reason=str(error))
        through, short = program.coverage()
        if found.status != "mismatch" and program.stopped_early:
            further, deeper = _attempted(look, judge, views.completed)
            if further.status == "mismatch":
                return further
            if names := (deeper or program).unreached():
                short = f"{short}; nothing checked {', '.join(names)}"
        if found.status != "mismatch" and quantized and judge.noise:
            further, _ = _attempted(look, judge, views.unrounded)
            found = further if further.status == "mismatch" else found
        exact = method.outputs if by_us else None
        if exact and self._calibrated:
            start = views.with_buffers(self._unquantized[name], reference, self._calibrated)
            exact = interpreter.run(start, method.inputs())
        short = short or _vacuous(expected, exact)
        found.checked_through = through or track.moments[-1].through
        if short and found.status in ("match", "partial"):
            found.status, found.reason = "partial", "; ".join(filter(None, [found.reason, short]))
        found.quantization_loss = _loss(exact, expected) if exact else None
        return found

    def _look(self, name: str, judge: Judge, view: View | None = None) -> tuple[Numerics, LoweredProgram]:
        method, track = self._methods[name]
        reference, inputs = track.moments[0].snapshot, method.inputs()
        if view is views.unrounded:
            rounded = LoweredProgram(self._seen, self._seen.final[name], inputs, views.completed)
            if replace(judge, noise={}).agrees(rounded.run()):  # so the difference arises beyond the graphs
                return Numerics(), rounded
            reference = view(reference)
            judge = replace(judge, expected=interpreter.run(reference, inputs), noise={}, spread={})
        program = LoweredProgram(self._seen, self._seen.final[name], inputs, view)
        found = _verdict(
            judge, reference, inputs, program.run(), lambda: _points(track, inputs, view) + program.timeline()
        )
        found.checked_through = program.coverage()[0]
        return found, program

    def _judge(self, reference: Snapshot, expected: Outputs) -> Judge:
        approximate = any(_APPROXIMATED.match(op.form.name) for op in reference.everything)
        return Judge(expected, self._settings.tolerance, _precision(reference), approximate=approximate)


def _attempted(look: Any, judge: Judge, view: View) -> tuple[Numerics, LoweredProgram | None]:
    """A further look can only add a mismatch, so one that cannot be taken changes nothing."""
    try:
        return look(judge, view)
    except Unrunnable:
        return Numerics(), None


def _buffers(outputs: Outputs | None) -> set[str]:
    return {name.removeprefix("buffer ") for name in outputs or () if name.startswith("buffer ")}


def _guarded(check: Any) -> Numerics:
    try:
        return check()
    except Unrunnable as error:
        return Numerics(reason=str(error))
    except MemoryError:
        raise
    except Exception as error:  # the lowering stands, whatever a runtime makes of it
        traceback.print_exc()
        return Numerics(reason=f"the check failed with {type(error).__name__}: {str(error)[:200]}")


def _points(track: Track, inputs: list[Any], view: View | None = None) -> list[Point]:
    def run(snapshot: Snapshot) -> Outputs:
        return interpreter.run(view(snapshot) if view else snapshot, inputs)

    return [Point(moment.made_by, partial(run, moment.snapshot)) for moment in track.moments]


def _verdict(
    judge: Judge, reference: Snapshot, inputs: list[Any], actual: Outputs, timeline: Any
) -> Numerics:
    doubts = [] if judge.agrees(actual) else _widen(judge, reference, inputs, actual)
    worst = judge.worst(actual)
    if worst is None:
        return Numerics(reason="; ".join(doubts) or "it has no output to compare")
    found = Numerics(output=worst.output, tolerance=_rounded(worst.tolerance), error=_rounded(worst.error))
    if worst.excess > 1:
        names = first_wrong(timeline(), judge.agrees)
        found.status, found.reason = "mismatch", worst.remark and f"{worst.output} {worst.remark}"
        found.pass_, found.span = (names[0], []) if len(names) == 1 else (None, names)
    else:
        doubts += _sensitivity(judge) or [
            f"{name} differs by more than rounding is likely to explain" for name in judge.unlikely(actual)
        ]
        found.status, found.reason = "partial" if doubts else "match", "; ".join(doubts) or None
    return found


def _widen(judge: Judge, reference: Snapshot, inputs: list[Any], actual: Outputs) -> list[str]:
    """Allow for what a correct program may do differently. Returns what then goes unchecked."""
    judge.ignored = noise.random_outputs(reference, inputs)
    plain = interpreter.run(reference, inputs)
    for number in range(noise.TRIALS):
        if number >= 2 and judge.agrees(actual) and not judge.unlikely(actual):
            break
        try:
            nudged = noise.trial(reference, inputs, number, judge.precision)
        except Unrunnable:  # such as an index that the nudge moved out of range
            continue
        for name, value in plain.items():
            if (
                isinstance(value, torch.Tensor)
                and name in judge.expected
                and value.shape == nudged[name].shape
            ):
                moved = distance(value, nudged[name])
                judge.noise[name] = torch.maximum(judge.noise.get(name, moved), moved)
                if judge.quantized and value.is_floating_point():
                    judge.spread[name] = max(judge.spread.get(name, 0), root_mean_square(moved))
    return [f"{name} is random" for name in sorted(judge.ignored)]


def _sensitivity(judge: Judge) -> list[str]:
    doubts = []
    for name, moved in judge.noise.items():
        expected = judge.expected[name]
        if name in judge.ignored or not moved.numel():
            continue
        floating = expected.is_floating_point()
        if (
            2 * float(moved.max()) > _TOO_SENSITIVE * peak_of(expected)
            if floating
            else bool((moved > 0).all())
        ):
            doubts.append(f"{name} moves too much under rounding alone to be compared closely")
    return doubts


def _precision(snapshot: Snapshot) -> Any:
    used = {op.form.dtypes for op in snapshot.everything if op.kind.startswith("call")}
    return next((dtype for dtype in (torch.bfloat16, torch.float16) if dtype in used), torch.float32)


def _steps(snapshot: Snapshot) -> dict[str, float]:
    """The quantisation step of each output that is dequantised, perhaps before a reshape."""
    ops = {op.key: op for op in snapshot.ops}
    labels = snapshot.labels or []
    results = [ref for ref, label in zip(snapshot.ops[-1].args[0], labels, strict=False) if label == "output"]
    steps = {}
    for index, ref in enumerate(results):
        op = ops.get(getattr(ref, "key", -1))
        while op and not graphs.is_quantize(op.form.name) and len(op.inputs) == 1 and noise.only_moves(op):
            op = ops.get(op.inputs[0])
        if op and "dequantize_per_tensor" in op.form.name and isinstance(op.args[1], float):
            steps[f"output {index}"] = op.args[1]
    return steps


def _vacuous(expected: Outputs, unquantized: Outputs | None) -> str | None:
    """Almost any program matches an output that is all zeros or all NaN."""
    for name, value in expected.items():
        if isinstance(value, torch.Tensor) and value.numel():
            if value.isnan().all():
                return f"all of {name} is NaN on the example inputs, so agreeing with it proves little"
            if unquantized and name in unquantized and peak_of(unquantized[name]) and not peak_of(value):
                return f"quantisation rounds all of {name} to zero, so agreeing with it proves little"
    tensors = graphs.tensors(expected)
    if tensors and all(value.is_floating_point() and not value.any() for value in tensors):
        return "every output is zero on the example inputs, so agreeing with them proves little"
    return None


def _loss(exact: Outputs, quantized: Outputs) -> float | None:
    shares = [
        float(distance(value, quantized[name]).max()) / peak
        for name, value in exact.items()
        if name.startswith("output") and isinstance(value, torch.Tensor) and value.is_floating_point()
        if name in quantized and value.shape == quantized[name].shape and (peak := peak_of(value))
    ]
    return _rounded(max(shares)) if shares else None


def _rounded(number: float) -> float | None:
    return float(f"{number:.4g}") if math.isfinite(number) else None
