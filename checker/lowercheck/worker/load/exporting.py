"""Building a model once for all its targets: load it, export it, and note what it computes."""

import contextlib
import dataclasses
import inspect
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.export import ExportedProgram

from lowercheck.config.plan import Export
from lowercheck.jobs import Build, Built
from lowercheck.worker import crashes, memory, warming
from lowercheck.worker.context import Context
from lowercheck.worker.load import arithmetic, dynamic_shapes, edits, lfs, models, own_passes, samples
from lowercheck.worker.load.creation_lines import CreationLines
from lowercheck.worker.load.fingerprint import fingerprint
from lowercheck.worker.load.models import Exported
from lowercheck.worker.verify.calls import Script
from lowercheck.worker.verify.model_state import ModelState
from lowercheck.worker.verify.scripting import script_of


@dataclass
class Model:
    methods: dict[str, Exported]
    script: Script  # empty when the numbers are not checked
    output_shift: float | None = None  # by the edits that `explain` is trying


def build(context: Context, job: Build) -> tuple[Model | None, Built]:
    model, may_be_lfs = None, False
    context.imports.enter_project()
    try:
        with torch.no_grad():
            context.enter("load")
            own_passes.set_up(context, job.setup)
            lines = CreationLines(context.ownership)
            with lines.recording():
                methods = models.load(context, job.source)
            if sys.stdout.closed or sys.stderr.closed:  # torch prints as it goes
                sys.stdout = sys.stderr = open(2, "w", buffering=1, closefd=False)  # noqa: SIM115
            context.enter("export")
            modules = [each.model for each in methods.values() if isinstance(each.model, torch.nn.Module)]
            for module in modules:
                with contextlib.suppress(NotImplementedError):  # one from `ExportedProgram.module()` refuses
                    module.eval()
            state = ModelState(modules if job.numerics else [])
            exported = {name: _export(method, job.export) for name, method in methods.items()}
            for method in exported.values():
                if not isinstance(method.source.model, ExportedProgram):
                    lines.mark(method.source.model, method.program)
            moved = edits.apply(context.ownership, exported, job.export.edits) if job.export.edits else None
            script = _script(context, job, exported, state) if job.numerics else Script()
            for method in exported.values():
                method.source.model = None
        built = fingerprint(context, exported, script)
        built.multiplications = sum(arithmetic.multiplications(one.program) for one in exported.values())
        model = Model(exported, script, moved)
    except BaseException as error:
        # What is missing at load time, such as a download, may be there on the next try.
        repeatable = context.stage == "export" and crashes.is_repeatable(error)
        built = Built(crash=crashes.describe(context, error), repeatable=repeatable)
        may_be_lfs = context.stage == "load" and not getattr(error, "names_lfs_pointer", False)
    built.needs_new_interpreter = warming.needs_new_interpreter(context)
    built.own, built.libraries = context.tracker.take()
    os.chdir(context.ownership.project.folder)
    if built.crash and may_be_lfs:
        for name in lfs.pointers_in(built.own):
            built.crash.message = f"{lfs.message(name)}\n{built.crash.message}"
    return model, built


def _script(context: Context, job: Build, methods: dict[str, Exported], state: ModelState) -> Script:
    calls = []
    if job.source.samples:
        context.enter("load")
        calls = samples.load(context, job.source.samples, methods, int32=job.export.int32_inputs)
        context.enter("export")
    for method in methods.values() if job.export.edits else ():
        method.source.model = None  # so that its edited graph stands in for it
    with memory.reused():
        return script_of(context.ownership, methods, state, calls)


def export(module: torch.nn.Module, method: models.Method, strict: bool) -> ExportedProgram:
    return torch.export.export(
        module, method.args, method.kwargs, dynamic_shapes=method.dynamic_shapes, strict=strict
    )


def _export(method: models.Method, settings: Export) -> Exported:
    if isinstance(method.model, ExportedProgram):
        if settings.int32_inputs or settings.static_shapes:
            raise models.RegistrationError(
                "`export:` settings cannot change a program that is already exported"
            )
        shapes = method.dynamic_shapes or dynamic_shapes.of_program(method)
        return Exported(method.model, dataclasses.replace(method, dynamic_shapes=shapes))
    with _entered_at(method):
        if isinstance(method.dynamic_shapes, torch.export.ShapesCollection):
            method.dynamic_shapes = method.dynamic_shapes.dynamic_shapes(
                method.model, method.args, method.kwargs
            )
        if settings.static_shapes:
            method.dynamic_shapes = None
        if settings.int32_inputs:
            method.args, method.kwargs, method.calibration = models.narrowed(
                (method.args, method.kwargs, method.calibration)
            )
        program = export(method.model, method, settings.strict)
        method.dynamic_shapes = dynamic_shapes.by_position(method)
    return Exported(program, method)


@contextlib.contextmanager
def _entered_at(method: models.Method) -> Iterator[None]:
    """torch.export traces `forward`, so another method takes its place for a while."""
    if method.method == "forward":
        yield
        return
    model, entry = method.model, getattr(method.model, method.method)
    kind = type(model)

    def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
        self.__class__ = kind  # the method may itself call `forward`
        try:
            return entry(*args, **kwargs)
        finally:
            self.__class__ = stand_in

    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    signature = inspect.signature(entry)
    forward.__signature__ = signature.replace(parameters=[own, *signature.parameters.values()])  # type: ignore[attr-defined]
    stand_in = model.__class__ = type(
        kind.__name__, (kind,), {"forward": forward, "__module__": kind.__module__}
    )
    try:
        yield
    finally:
        model.__class__ = kind
