"""A registered model on one target: export it under the observer, check its numbers, and report the facts."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from executorch.exir import ExecutorchProgramManager
from msgspec.structs import replace
from torch.export import ExportedProgram
from torch.fx import GraphModule

from lowercheck.errors import LowercheckError, SetupError
from lowercheck.files import write_atomically
from lowercheck.jobs import NOT_LOWERED, Facts, Lower
from lowercheck.results import Numerics
from lowercheck.worker import calibrating, crashes, flow, graphs, memory, preparing
from lowercheck.worker.compat.entry_points import Step
from lowercheck.worker.context import Context
from lowercheck.worker.load import edits
from lowercheck.worker.load.exporting import Model
from lowercheck.worker.observe import executorch_warnings, outline
from lowercheck.worker.observe.observer import Listener, Observer
from lowercheck.worker.observe.recorder import Track
from lowercheck.worker.verify.check import NumericCheck
from lowercheck.worker.verify.quality import Program


def lower(context: Context, model: Model, job: Lower) -> None:
    settings = preparing.with_dynamic_options(job.pair.pipeline, model.methods.values())
    job = replace(job, pair=replace(job.pair, pipeline=settings))
    if job.extras.reproducer:
        from lowercheck.worker.shrink.making import make

        make(context, model, job, lower)
        return
    # The check takes the most memory, and can have what the lowering has freed.
    with memory.reused() if settings.numerics else contextlib.nullcontext(), torch.no_grad():
        Lowering(context, model, job).run()


def write(emitted: ExecutorchProgramManager, path: Path) -> None:
    try:
        write_atomically(path, emitted.buffer)
    except LowercheckError as error:
        raise SetupError(str(error)) from error


class Lowering(Listener):
    def __init__(self, context: Context, model: Model, job: Lower) -> None:
        self._context, self._model, self._job, self._settings = context, model, job, job.pair.pipeline
        self._observer = Observer(
            context, self, keep_history=self._settings.numerics, diff_of=job.extras.diff_of
        )
        self._result = self._observer.result
        self._result.model, self._result.target = job.pair.model, job.pair.target
        self._numbers = NumericCheck(self._observer.seen, self._settings, model)
        self._quantizing = ""  # the method's name

    def run(self) -> None:
        result, repeatable = self._result, True
        try:
            emitted = self._export()
        except SetupError:
            raise
        except BaseException as error:
            result.error = crashes.describe(self._context, error, self._observer.recorder.failed_in(error))
            result.numerics = self._numbers.so_far(NOT_LOWERED)
            repeatable = crashes.is_repeatable(error) and self._context.stage != "load"
            self._observer.conclude()
        else:
            if self._job.extras.emit:
                write(emitted, Path(self._job.extras.emit, self._job.pair.file_name))
            numerics = self._numbers.finish(emitted, self._send_numerics, self._metric)
            result.numerics = executorch_warnings.added_to(numerics, self._observer.seen)
        result.candidate_edits = edits.nearby(self._context.ownership, self._model.methods, result)
        result.output_shift = self._model.output_shift
        self._send(final=True, repeatable=repeatable)

    def quantize(self, step: Step, run: Callable[[], GraphModule]) -> GraphModule:
        self._observed = run()
        return self._observed

    def quantizing(self, track: Track) -> None:
        self._numbers.before_quantization(self._quantizing, track)

    def began(self, tracks: dict[str, Track]) -> None:
        self._numbers.start(tracks)
        exported = self._model.methods.items()  # from before quantisation
        self._result.methods = {name: outline.method_of(method.program) for name, method in exported}

    def progressed(self) -> None:
        self._send(final=False, repeatable=False)

    def _export(self) -> ExecutorchProgramManager:
        settings = self._settings
        self._context.enter("load")
        recipe = preparing.recipe_for(self._context, settings)
        self._observer.install()
        self._context.enter("lower")
        programs = {name: method.program for name, method in self._model.methods.items()}
        if names := settings.edge.decompose:
            programs = {name: flow.decomposed(program, names) for name, program in programs.items()}
        if recipe.get("quantizer") is not None:
            programs = self._quantized(programs, recipe)
        edge = flow.lowered(programs, recipe, **preparing.edge_settings(settings.edge))
        return flow.emitted(edge, recipe, **settings.emit)  # type: ignore[arg-type]

    def _quantized(
        self, programs: dict[str, ExportedProgram], recipe: flow.Recipe
    ) -> dict[str, ExportedProgram]:
        settings, programs = self._settings, dict(programs)
        self._context.enter("quantize")
        keeps_start = settings.emit.get("initialize_mutable_buffers")
        start = [
            (buffer, buffer.clone()) for each in programs.values() for buffer in each.buffers() if keeps_start
        ]
        for name, program in programs.items():
            if not graphs.is_quantized(program):
                self._quantizing, method = name, self._model.methods[name].source
                programs[name] = flow.quantized(
                    program,
                    recipe["quantizer"],
                    self._uncalibrated(preparing.calibration(self._context, settings, name, method)),
                    (method.args, method.kwargs),
                    dynamic_shapes=method.dynamic_shapes,
                    strict=settings.export.strict,
                )
        for buffer, value in start:  # calibration has run the model
            buffer.copy_(value)
        return programs

    def _uncalibrated(self, calls: list[flow.Call]) -> Iterator[flow.Call]:
        """It starts only when the observers are in place."""
        scope = (self._job.pair.model, self._settings.setup)
        yield from calibrating.still_needed(self._observed, calls, scope)

    def _metric(self, program: Program) -> object:
        return self._context.imports.resolve(self._settings.metric or "")(program)

    def _send_numerics(self, so_far: Numerics) -> None:
        self._result.numerics = so_far
        self._send(final=False)  # a native runtime may yet take this process down

    def _send(self, *, final: bool, repeatable: bool = True) -> None:
        self._context.send(Facts(result=self._result, final=final, repeatable=repeatable))
