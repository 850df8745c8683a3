"""A pair's numeric check: what is compared with what, and what the outcome may claim."""

import traceback
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from lowercheck.config.plan import Pipeline
from lowercheck.results import Numerics
from lowercheck.worker import crashes, graphs
from lowercheck.worker.load.exporting import Exported, Model
from lowercheck.worker.observe.observations import Observations
from lowercheck.worker.observe.recorder import Track
from lowercheck.worker.observe.snapshot import Snapshot
from lowercheck.worker.verify import interpreter, scales, views
from lowercheck.worker.verify.compare import Judge, distance, peak_of
from lowercheck.worker.verify.eager import UNSEEN, Outputs
from lowercheck.worker.verify.interpreter import Unrunnable
from lowercheck.worker.verify.program import LoweredProgram
from lowercheck.worker.verify.search import Point
from lowercheck.worker.verify.verdicts import by_layer, rounded, verdict
from lowercheck.worker.verify.views import View

_SEVERITY = ("mismatch", "skipped", "partial", "match")


class NumericCheck:
    def __init__(self, seen: Observations, settings: Pipeline, model: Model) -> None:
        self._seen, self._settings, self._model = seen, settings, model
        self._methods: dict[str, tuple[Exported, Track]] = {}
        self._floats: dict[str, Numerics] = {}  # the checks of the passes before quantisation
        self._unquantized: dict[str, Snapshot] = {}
        self._calibrated: set[str] = set()  # the buffers that calibration has updated

    def before_quantization(self, name: str, track: Track) -> None:
        """Now, because calibration is about to change the model's buffers."""
        method = self._model.methods[name]
        if self._settings.numerics and name not in self._floats:
            with torch.random.fork_rng(devices=[]), self._seen.recorder.paused():
                self._floats[name] = _guarded(partial(self._check_float, method, track))
            self._unquantized[name] = track.revisions[0].snapshot
            self._calibrated |= _buffers(method.outputs)
        del track.revisions[:-1]

    def start(self, tracks: dict[str, Track]) -> None:
        self._methods = {name: (method, tracks[name]) for name, method in self._model.methods.items()}

    def so_far(self, reason: str) -> Numerics:
        wrong = (found for found in self._floats.values() if found.status == "mismatch")
        return next(wrong, Numerics(reason=reason))

    def finish(self, emitted: Any, report: Any) -> Numerics:
        report(self.so_far("the check did not finish"))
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
        reference, inputs = track.revisions[0].snapshot, method.inputs()
        # Methods share their buffers, and the model's own outputs are from before any calibration.
        expected = (not self._calibrated and method.outputs) or interpreter.run(reference, inputs)
        judge = replace(scales.judge(reference, method, expected, self._settings.tolerance), finite_only=True)
        points = _points(track, inputs)
        return verdict(judge, reference, inputs, points[-1].run(), lambda: points)

    def _check_lowered(self, name: str) -> Numerics:
        method, track = self._methods[name]
        reference, inputs = track.revisions[0].snapshot, method.inputs()
        by_us = name in self._floats
        expected = (not by_us and method.outputs) or interpreter.run(reference, inputs)
        judge = scales.judge(reference, method, expected, self._settings.tolerance)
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
        layered = by_layer(judge, reference, inputs, program, partial(_points, track, inputs))
        if layered and layered.status == "match":
            found = layered
        elif layered and found.status == "mismatch":
            found.reason = found.reason or layered.reason
        if found.status != "mismatch" and judge.quantized and judge.noise:
            further, _ = _attempted(look, judge, views.unrounded)  # it can name a single pass
            found = further if further.status == "mismatch" else layered or found
        exact = method.outputs if by_us else None
        if exact and self._calibrated:
            start = views.with_buffers(self._unquantized[name], reference, self._calibrated)
            exact = interpreter.run(start, method.inputs())
        short = short or _unseen(program.outputs) or _vacuous(expected, exact)
        found.checked_through = through or track.revisions[-1].through
        if short and found.status in ("match", "partial"):
            found.status, found.reason = "partial", "; ".join(filter(None, [found.reason, short]))
        found.quantization_loss = _loss(exact, expected) if exact else None
        return found

    def _look(self, name: str, judge: Judge, view: View | None = None) -> tuple[Numerics, LoweredProgram]:
        method, track = self._methods[name]
        reference, inputs = track.revisions[0].snapshot, method.inputs()
        if view is views.unrounded:
            plain = LoweredProgram(self._seen, self._seen.final[name], inputs, views.completed)
            if replace(judge, noise={}).agrees(plain.run()):  # so the difference arises beyond the graphs
                return Numerics(), plain
            reference = view(reference)
            judge = replace(judge, expected=interpreter.run(reference, inputs), noise={}, spread={})
        program = LoweredProgram(self._seen, self._seen.final[name], inputs, view)
        found = verdict(
            judge, reference, inputs, program.run(), lambda: _points(track, inputs, view) + program.timeline()
        )
        found.checked_through = program.coverage()[0]
        return found, program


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
    except Exception as error:  # the lowering stands, whatever a runtime makes of it
        crashes.raise_if_out_of_memory(error)
        traceback.print_exc()
        return Numerics(reason=f"the check failed with {type(error).__name__}: {str(error)[:200]}")


def _points(track: Track, inputs: list[Any], view: View | None = None) -> list[Point]:
    def run(snapshot: Snapshot) -> Outputs:
        return interpreter.run(view(snapshot) if view else snapshot, inputs)

    return [Point(revision.made_by, partial(run, revision.snapshot)) for revision in track.revisions]


def _unseen(outputs: Outputs) -> str | None:
    names = [name for name, value in outputs.items() if value is UNSEEN]
    return f"a delegate keeps the new value of {names[0]} to itself" if names else None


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
    return rounded(max(shares)) if shares else None
