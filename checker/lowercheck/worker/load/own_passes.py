"""The team's own passes and set-up code."""

import inspect
from collections.abc import Iterable
from typing import Any

from executorch.exir.pass_base import ExportedProgramPassBase
from executorch.exir.pass_manager import ExportedProgramPassManager
from torch.export import ExportedProgram

from lowercheck.worker.context import Context
from lowercheck.worker.load.models import RegistrationError


class _NeedsProgram(ExportedProgramPassBase):
    """Runs a pass whose constructor takes the program."""

    def __init__(self, kind: type) -> None:
        self.graph_pass: Any = object.__new__(kind)  # the recorder knows a pass by this object

    def call(self, program: ExportedProgram) -> object:
        self.graph_pass.__init__(program)
        return ExportedProgramPassManager([self.graph_pass])(program)


def set_up(context: Context, references: Iterable[str]) -> None:
    for reference in references:
        found = context.imports.resolve(reference)
        if not inspect.ismodule(found):
            found()


def passes(context: Context, references: Iterable[str]) -> list[Any]:
    return [
        made for reference in references for made in _passes(context.imports.resolve(reference), reference)
    ]


def _passes(found: Any, reference: str) -> list[Any]:
    if isinstance(found, list | tuple):
        return [made for item in found for made in _passes(item, reference)]
    if not callable(found):
        raise RegistrationError(f"{reference} is not a pass: it is a {type(found).__name__}")
    if inspect.isclass(found):
        return [_NeedsProgram(found) if needs_program(found) else found()]
    if inspect.isfunction(found) and not inspect.signature(found).parameters:
        return _passes(found(), reference)
    return [found]


def needs_program(kind: type) -> bool:
    parameters = inspect.signature(kind).parameters.values()
    return any(
        p.default is p.empty and p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters
    )
