"""A pair's numeric check, from the passes before quantisation to the program that ships."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from executorch.exir import ExecutorchProgramManager

from lowercheck.config.plan import Pipeline
from lowercheck.results import Numerics
from lowercheck.worker.load.exporting import Model
from lowercheck.worker.observe.observations import Observations
from lowercheck.worker.observe.recorder import Track
from lowercheck.worker.observe.snapshot import Snapshot
from lowercheck.worker.verify import interpreter, outputs, tolerances
from lowercheck.worker.verify.calls import Slot
from lowercheck.worker.verify.copies import share_copied_weights
from lowercheck.worker.verify.outputs import Outputs
from lowercheck.worker.verify.partitions import LoweredGraphs
from lowercheck.worker.verify.quality import Metric, QualityCheck
from lowercheck.worker.verify.reference import Reference, ReferenceCall
from lowercheck.worker.verify.running import ProgramCheck
from lowercheck.worker.verify.search import Checkpoint
from lowercheck.worker.verify.shipped import ShippedProgram
from lowercheck.worker.verify.tally import Tally
from lowercheck.worker.verify.verdicts import Verdict

_FLOAT_SAMPLES = 3


class NumericCheck:
    def __init__(self, seen: Observations, settings: Pipeline, model: Model) -> None:
        self._seen, self._settings, self._script = seen, settings, model.script
        self._tally = Tally(seen.ownership)
        self._quality = QualityCheck(self._tally, settings, model)
        self._tracks: dict[str, Track] = {}
        self._slots: dict[str, dict[str, Slot]] = {}
        self._quantized: dict[str, frozenset[str]] = {}  # with what each method updates, before it is

    def before_quantization(self, name: str, track: Track) -> None:
        """The passes that precede it would spoil the program and its quantised reference alike."""
        if self._settings.numerics and name not in self._quantized:
            self._quantized[name], self._quality.tracks[name] = frozenset(), track
            with torch.random.fork_rng(devices=[]), self._seen.recorder.paused(), self._tally.guarding(None):
                self._check_float(name, track)
        del track.revisions[:-1]

    def start(self, tracks: dict[str, Track]) -> None:
        self._tracks = {name: tracks[name] for name in self._script.slots if name in tracks}
        self._slots = {
            name: self._script.slots_in(name, _first(track)) for name, track in self._tracks.items()
        }

    def so_far(self, reason: str) -> Numerics:
        return self._tally.numerics() if self._tally.facts.faults else Numerics(reason=reason)

    def finish(
        self,
        emitted: ExecutorchProgramManager,
        report: Callable[[Numerics], None],
        metric: Metric | None = None,
    ) -> Numerics:
        if not self._settings.numerics:
            return Numerics(reason="the config turns the check off")
        tally = self._tally
        tally.report = report
        tally.announce(None)
        with torch.no_grad(), self._seen.recorder.paused(), tally.guarding(None):
            share_copied_weights(self._tracks.values(), [each.track for each in self._seen.delegates])
            history = {name: track.revisions for name, track in self._tracks.items()}
            shipped = ShippedProgram(emitted, LoweredGraphs(self._seen, history), self._settings.kernels)
            if not self._script.sessions and shipped.on_torch:
                return Numerics(reason="the model has an operator that only your own kernel can run")
            snapshots = {name: _first(track) for name, track in self._tracks.items()}
            reference = Reference(snapshots, self._slots, self._script.start)
            ProgramCheck(
                tally, self._script, reference, shipped, self._settings, self._quantized, self._quality.meter
            ).run()
            self._quality.conclude()
            if metric and self._settings.metric and tally.facts.calls:
                self._quality.score(shipped, metric)
        return tally.numerics()

    def _check_float(self, name: str, track: Track) -> None:
        """Each call by itself, from the start: the buffers that it leaves are compared too."""
        script, tally = self._script, self._tally
        reference = Reference(
            {name: _first(track)}, {name: script.slots_in(name, _first(track))}, script.start
        )
        calls = [call for call in script.calls if call.method == name and not call.varies_a_fixed_size]
        skipped = [call for call in calls if call.is_sample][_FLOAT_SAMPLES:]
        for call in (call for call in calls if call not in skipped):
            ref_call = reference.last_of([call])
            expected = call.expected
            if script.start:
                is_fresh = any(call is session[0] for session in script.sessions)
                expected = ref_call.outputs | (call.expected if is_fresh else {})
            points = [
                Checkpoint(each.made_by, partial(_run, each.snapshot, ref_call)) for each in track.revisions
            ]
            actual = _run(track.revisions[-1].snapshot, ref_call)
            self._quantized[name] |= frozenset(filter(outputs.is_update, actual))
            judge = replace(tolerances.judge(ref_call, expected, self._settings.tolerance), finite_only=True)
            Verdict(tally, judge, ref_call, actual).only_faults(points.copy)


def _first(track: Track) -> Snapshot:
    return track.revisions[0].snapshot


def _run(snapshot: Snapshot, ref_call: ReferenceCall) -> Outputs:
    return interpreter.run(snapshot, ref_call.inputs, state=ref_call.state)
