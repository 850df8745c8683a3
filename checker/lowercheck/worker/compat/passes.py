"""Every route by which ExecuTorch runs a pass, led through the recorder."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from lowercheck.worker.compat.patching import defining, find, moved, wrap, wrap_attribute
from lowercheck.worker.observe.recorder import Recorder

_PROGRAM = "executorch.exir.program._program"


def pass_owner(subject: object) -> Any:
    """The pass itself, out of Arm's adapter and the managers' wrappers."""
    subject = getattr(subject, "graph_pass", subject)
    return inspect.unwrap(subject) if inspect.isfunction(subject) else subject


def pass_name(subject: object) -> str:
    owner = pass_owner(subject)
    owner = owner.func if isinstance(owner, functools.partial) else owner
    return owner.__name__ if inspect.isroutine(owner) else type(owner).__name__


def observe_passes(recorder: Recorder) -> None:
    def method(stock: Callable[..., Any], self: Any, subject: object, *args: Any, **kwargs: Any) -> Any:
        run = functools.partial(stock, self, subject, *args, **kwargs)
        return recorder.observe(pass_name(self), pass_owner(self), subject, run)

    def function(stock: Callable[..., Any], subject: object, *args: Any, **kwargs: Any) -> Any:
        run = functools.partial(stock, subject, *args, **kwargs)
        return recorder.observe(pass_name(stock), pass_owner(stock), subject, run)

    def to_edge(stock: Callable[..., Any], config: Any, program: object, *args: Any, **kwargs: Any) -> Any:
        run = functools.partial(stock, config, program, *args, **kwargs)
        return recorder.observe("to_edge", stock, program, run)

    bases = (
        find("torch.fx.passes.infra.pass_base:PassBase"),
        find("executorch.exir.pass_base:ExportedProgramPassBase"),
    )
    for base in bases:
        for kind in defining(base, "__call__"):
            wrap_attribute(kind, "__call__", method)
    wrap("executorch.exir.passes.memory_planning_pass:MemoryPlanningPass.run", method)
    wrap("torch.export:ExportedProgram.run_decompositions", function)
    wrap(f"{_PROGRAM}:_generate_edge_program", to_edge)
    module, hooked = find(_PROGRAM), []
    for name, value in list(vars(module).items()):
        owner = value if inspect.ismodule(value) else module  # one is imported as its module
        found = getattr(owner, name, None)
        if (
            name.endswith("_pass")
            and inspect.isfunction(found)
            and found.__module__.startswith("executorch.")
        ):
            wrap_attribute(owner, name, function)
            hooked.append(name)
    if not hooked:
        raise moved(f"{_PROGRAM} has no passes that are functions")

    def manager(stock: Callable[..., Any], self: Any, *args: Any, **kwargs: Any) -> Any:
        """A manager also runs plain functions, which no class's hook sees."""
        entries = self.passes
        if not self.constraints:  # they name the entries by identity
            self.passes = [
                entry
                if isinstance(entry, bases) or isinstance(pass_owner(entry), bases)
                else functools.update_wrapper(functools.partial(function, entry), entry, updated=())
                for entry in entries
            ]
        try:
            return stock(self, *args, **kwargs)
        finally:
            self.passes = entries

    wrap("torch.fx.passes.infra.pass_manager:PassManager.__call__", manager)
    wrap("executorch.exir.pass_manager:ExportedProgramPassManager.__call__", manager)
