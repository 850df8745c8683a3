"""One pair: quantise, lower and emit with the installed ExecuTorch, and report the facts."""

import contextlib
import hashlib
import sys
from pathlib import Path
from typing import Any

import torch
from executorch.exir import to_edge_transform_and_lower

from lowercheck.errors import LowercheckError, SetupError
from lowercheck.files import write_atomically
from lowercheck.jobs import Facts, Layer, Lower
from lowercheck.results import Numerics, Result
from lowercheck.worker import crashes, memory, preparing
from lowercheck.worker.compat import arm, backends, passes, vulkan
from lowercheck.worker.compat.patching import moved
from lowercheck.worker.context import Context
from lowercheck.worker.load.exporting import Model
from lowercheck.worker.observe import remarks
from lowercheck.worker.observe.leftovers import Leftovers
from lowercheck.worker.observe.observations import Observations
from lowercheck.worker.observe.recorder import Recorder, Track
from lowercheck.worker.targets.base import Recipe
from lowercheck.worker.verify.check import NumericCheck


def lower(context: Context, model: Model, job: Lower) -> None:
    if job.extras.reproducer:
        from lowercheck.worker.shrink.making import make

        make(context, model, job, lower)
        return
    # The check takes the most memory, and can have what the lowering has freed.
    with memory.reused() if job.pair.pipeline.numerics else contextlib.nullcontext():
        Lowering(context, model, job).run()


class Lowering:
    def __init__(self, context: Context, model: Model, job: Lower) -> None:
        self._context, self._model, self._job, self._settings = context, model, job, job.pair.pipeline
        self._result = Result(model=job.pair.model, target=job.pair.target)
        self._recorder = Recorder(context, keep_history=self._settings.numerics, diff_of=job.extras.diff_of)
        self._seen = Observations(context.ownership, self._recorder, self._partitioned)
        self._leftovers = Leftovers(context.ownership)
        self._numbers = NumericCheck(self._seen, self._settings, model)
        self._recipe = Recipe([])
        self._unpartitioned = list(model.methods)
        self._layer: Layer = {}

    def run(self) -> None:
        result, repeatable = self._result, True
        try:
            with torch.no_grad():
                emitted = self._lower()
        except SetupError:
            raise
        except BaseException as error:
            result.error = crashes.describe(self._context, error, self._recorder.failed_in(error))
            result.numerics = self._numbers.so_far("the model did not lower")
            repeatable = crashes.is_repeatable(error) and self._context.stage != "load"
        result.refused = list(self._seen.refused.values())
        result.findings = remarks.remarks(self._seen)
        if result.error is None:
            with torch.no_grad():
                result.numerics = self._numbers.finish(emitted, self._send_numerics)
        self._send(final=True, repeatable=repeatable)

    def _send_numerics(self, so_far: Numerics) -> None:
        self._result.numerics = so_far
        self._send(final=False)  # a native runtime may yet take this process down

    def _lower(self) -> Any:
        context, recorder = self._context, self._recorder
        context.enter("load")
        self._recipe = recipe = preparing.recipe_for(context, self._settings)
        self._install_hooks()
        programs = {name: self._prepared(name) for name in self._model.methods}

        context.enter("lower")
        recorder.stage = "edge"
        made_by = "torch.export" if recipe.quantizer is None else "quantisation"
        tracks = {name: recorder.begin(program, made_by) for name, program in programs.items()}
        self._numbers.start(tracks)
        edge = to_edge_transform_and_lower(
            programs, recipe.passes or None, recipe.partitioners, compile_config=recipe.edge_config
        )
        lowered = {name: edge.exported_program(name) for name in programs}
        self._inspect(lowered, tracks)

        context.enter("emit")
        recorder.stage = "emit"
        for program in lowered.values():
            recorder.begin(program, "partitioning")
        emitted = edge.to_executorch(recipe.emit_config)
        content = emitted.buffer
        if self._job.extras.emit:
            self._emit(content, Path(self._job.extras.emit))
        self._result.pte_bytes, self._result.pte_sha256 = len(content), hashlib.sha256(content).hexdigest()
        return emitted

    def _install_hooks(self) -> None:
        passes.observe_passes(self._recorder)
        backends.observe_backends(self._seen)
        for hooks in (vulkan, arm):
            if hooks.PACKAGE in sys.modules:
                hooks.observe(self._seen)

    def _prepared(self, name: str) -> Any:
        method, settings, recorder = self._model.methods[name], self._settings, self._recorder
        self._context.enter("lower")
        recorder.stage = "edge"
        if settings.edge.decompose:
            recorder.begin(method.program, "torch.export")
        program = preparing.decomposed(method.program, settings.edge.decompose)
        if self._recipe.quantizer is None or preparing.is_quantized(program):
            return program
        self._context.enter("quantize")
        recorder.stage = "quantize"
        return preparing.quantized(
            recorder,
            program,
            method,
            self._recipe.quantizer,
            preparing.calibration(self._context, settings, name, method),
            strict=settings.export.strict,
            check_float=lambda track: self._numbers.before_quantization(name, track),
        )

    def _partitioned(self, partitioner: Any, tagged: Any) -> None:
        if partitioner is self._recipe.partitioners[0] and self._unpartitioned:
            self._leftovers.add(self._unpartitioned.pop(0), tagged, tagged=True)
            self._leftovers.so_far(self._result)
            self._send(final=False, repeatable=False)

    def _inspect(self, lowered: dict[str, Any], tracks: dict[str, Track]) -> None:
        if not all(track.passes for track in tracks.values()):
            raise moved("it saw no pass run")
        specification = getattr(self._recipe.partitioners[0], "delegation_spec", None)
        self._leftovers.finish(self._result, lowered, specification and specification.backend_id)
        self._result.estimates = remarks.estimates(self._seen)
        snapshotter = self._recorder.snapshotter
        self._seen.final = {name: snapshotter.take(each.graph_module, each) for name, each in lowered.items()}
        self._send(final=False, repeatable=False)

    def _emit(self, content: bytes, folder: Path) -> None:
        try:
            write_atomically(folder / self._job.pair.file_name, content)
        except LowercheckError as error:
            raise SetupError(str(error)) from error

    def _send(self, *, final: bool, repeatable: bool = True) -> None:
        if repeatable or final:
            own, libraries = self._context.tracker.take()
            self._layer |= own | libraries
        steers_lowering = self._model.steers_lowering or self._context.imports.borrowed
        facts = Facts(
            result=self._result,
            final=final,
            repeatable=repeatable,
            steers_lowering=steers_lowering,
            layer=self._layer,
        )
        self._context.send(facts)
