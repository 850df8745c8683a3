"""Building a model once for all its targets: load it, export it, and note what it computes."""

import contextlib
import copy
import dataclasses
import inspect
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram

from lowercheck.cache.dependencies import ABSENT
from lowercheck.config.plan import Export
from lowercheck.jobs import Build, Built, Layer
from lowercheck.worker import crashes, memory, warming
from lowercheck.worker.compat.names import pytree
from lowercheck.worker.context import Context
from lowercheck.worker.load import arithmetic, edits, models, own_passes, samples
from lowercheck.worker.load.fingerprint import fingerprint
from lowercheck.worker.load.models import Exported
from lowercheck.worker.load.origins import Origins
from lowercheck.worker.verify.calls import Script
from lowercheck.worker.verify.model_state import ModelState
from lowercheck.worker.verify.scripting import script_of


@dataclass
class Model:
    methods: dict[str, Exported]
    script: Script  # empty when the numbers are not checked
    edited_by: float | None = None


def build(context: Context, job: Build) -> tuple[Model | None, Built]:
    model, built = None, Built()
    context.imports.enter_project()
    try:
        with torch.no_grad():
            context.enter("load")
            own_passes.set_up(context, job.setup)
            origins = Origins(context.ownership)
            with origins.recording():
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
                    origins.mark(method.source.model, method.program)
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
    built.needs_new_interpreter = warming.needs_new_interpreter(context)
    built.own, built.libraries = context.tracker.take()
    os.chdir(context.ownership.project.folder)
    if built.crash and built.crash.stage == "load" and "Git LFS" not in built.crash.message:
        for name in _lfs_pointers(built.own):
            built.crash.message = f"{models.lfs_message(name)}\n{built.crash.message}"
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
        shapes = method.dynamic_shapes or _dynamic_shapes_of(method)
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
        method.dynamic_shapes = by_position(method)
    return Exported(program, method)


def by_position(method: models.Method) -> Any:
    """The quantised module is exported again, and its `forward` names `*args` and `**kwargs` otherwise."""
    shapes = method.dynamic_shapes
    if not shapes or not isinstance(shapes, dict | tuple | list):
        return shapes
    signature = inspect.signature(method.model.forward)
    if not isinstance(shapes, dict):
        names = signature.bind(*method.args, **method.kwargs).arguments
        if not any(signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL for name in names):
            return shapes
        shapes = dict(zip(names, shapes, strict=False))
    positional, keywords = [], copy.copy(shapes)
    for name in signature.bind_partial(*method.args).arguments:
        entry = keywords.pop(name, None)
        positional += (
            list(entry) if signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL else [entry]
        )
    for name, parameter in signature.parameters.items():
        if parameter.kind is inspect.Parameter.VAR_KEYWORD:
            keywords |= keywords.pop(name, {})
    return (*positional, *(keywords.get(name) for name in method.kwargs))


def _dynamic_shapes_of(method: models.Method) -> Any:
    """The ranges of a program that came exported, for exporting it again after quantisation."""
    program = method.model
    if not program.range_constraints:
        return None
    users = set(program.graph_signature.user_inputs)
    values = iter(
        [node.meta.get("val") for node in program.graph.find_nodes(op="placeholder") if node.name in users]
    )

    def dimension(size: Any) -> Any:
        bounds = program.range_constraints.get(size.node.expr)
        if bounds is None or not bounds.upper.is_Integer:
            return torch.export.Dim.AUTO
        return torch.export.Dim.AUTO(min=int(bounds.lower), max=int(bounds.upper))

    def axes(_: Any) -> Any:
        return {
            axis: dimension(size)
            for axis, size in enumerate(next(values).shape)
            if isinstance(size, torch.SymInt)
        }

    arguments = (*method.args, *method.kwargs.values())
    return pytree.tree_map(lambda leaf: axes(leaf) if isinstance(leaf, torch.Tensor) else None, arguments)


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


def _lfs_pointers(layer: Layer) -> list[str]:
    names = [key[5:] for key, value in layer.items() if key.startswith("file:") and value != ABSENT]
    return [name for name in names if Path(name).is_file() and models.is_lfs_pointer(Path(name))]
