"""Following programs through ExecuTorch's entry points, whoever calls them and in whatever order."""

import dataclasses
import functools
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self
from unittest import mock

from executorch.exir import EdgeProgramManager, ExecutorchProgramManager
from executorch.exir.backend.partitioner import Partitioner
from torch.export import ExportedProgram
from torch.fx import GraphModule

from lowercheck import backends
from lowercheck.results import PassStage, Result, Stage
from lowercheck.worker import graphs
from lowercheck.worker.compat import entry_points, partitioning, passes
from lowercheck.worker.compat.emitted import size_and_digest
from lowercheck.worker.compat.entry_points import Step
from lowercheck.worker.compat.patching import moved
from lowercheck.worker.context import Context
from lowercheck.worker.observe import executorch_warnings, notes, outline
from lowercheck.worker.observe.leftovers import Leftovers
from lowercheck.worker.observe.observations import Gathered, Observations
from lowercheck.worker.observe.recorder import Recorder, Revision, Track

_HISTORY = "lowercheck_history"  # an attribute of each edge manager


@dataclass(eq=False)
class History:
    """How an edge manager came about. A script may carry on from one manager in several ways."""

    tracks: dict[str, Track]  # each method, until it is partitioned
    given: dict[str, ExportedProgram] = field(default_factory=dict)  # as they came to `to_edge`
    later: dict[str, list[Revision]] = field(default_factory=dict)  # what passes did after partitioning
    revisions: dict[str, list[Revision]] = field(default_factory=dict)  # of those tracks
    backends: dict[str, str | None] = field(default_factory=dict)  # of each method's first partitioner
    left: dict[str, list[int]] = field(default_factory=dict)  # what that backend left out of each method
    chain: list[str] = field(default_factory=list)  # the backend of every partitioner, in order
    gathered: Gathered = field(default_factory=Gathered)

    def __deepcopy__(self, _: object) -> Self:
        return self

    def frozen(self) -> "History":
        """Apart from what the script goes on to do with the same manager."""
        tracks = {name: Track(each.program, list(each.revisions)) for name, each in self.tracks.items()}
        return dataclasses.replace(self, tracks=tracks)

    def continued(self) -> "History":
        for name, revisions in self.revisions.items():
            self.tracks[name].revisions = list(revisions)
        return dataclasses.replace(
            self, revisions={}, backends=dict(self.backends), left=dict(self.left), later=dict(self.later)
        )


class Listener:
    """Told of a program's progress. `Observer.result` has the facts so far."""

    def export(self, step: Step) -> ExportedProgram:
        return step()

    def quantize(self, step: Step, run: Callable[[], GraphModule]) -> GraphModule:
        """`run` prepares or converts a module."""
        return run()

    def step_ended(self, error: BaseException | None) -> None:
        """An entry point has returned, or raised."""

    def quantizing(self, track: Track) -> None:
        """After the passes that precede quantisation, and before calibration."""

    def began(self, tracks: dict[str, Track]) -> None:
        """The methods are about to become edge programs."""

    def derived(self, given: ExportedProgram, made: ExportedProgram) -> None:
        """An entry point is handing back an edge program, which the script may put in another manager."""

    def progressed(self) -> None:
        """The result has more in it, which is worth keeping in case the process dies."""

    def emitted(self, program: ExecutorchProgramManager) -> None:
        """The result is complete, but for the numbers."""


class Observer:
    """A process has at most one, since its hooks stay."""

    def __init__(
        self, context: Context, listener: Listener, *, keep_history: bool, diff_of: str | None
    ) -> None:
        self.result = Result(model="", target="")
        self.recorder = Recorder(context, keep_history=keep_history, diff_of=diff_of)
        self.seen = Observations(context.ownership, self.recorder, self._partitioned)
        self._context, self._listener = context, listener
        self._leftovers = Leftovers(context.ownership)
        self.history = History({})
        self._steps: list[str] = []  # the entry points that are under way
        self._unpartitioned: list[str] = []
        self._partitioned_tracks: dict[str, Track] = {}
        self._turn = threading.RLock()  # a script may lower in several threads

    @property
    def is_observing(self) -> bool:
        return bool(self._steps)

    def forget(self) -> None:
        """A program is done with, and another may follow."""
        self.seen.take()
        self.recorder.claims, self.history = {}, History({})

    def install(self) -> None:
        handlers = {
            "export": self._export,
            "prepare": self._prepare,
            "convert": self._convert,
            "to_edge": self._to_edge,
            "transform": self._transform,
            "to_backend": self._to_backend,
            "to_executorch": self._to_executorch,
        }
        for name, handler in handlers.items():
            entry_points.intercept(name, functools.partial(self._enter, name, handler))
        self._hook_what_is_imported()
        executorch_warnings.listen(self.seen)

    def conclude(self) -> None:
        """Add what holds whether or not the program was emitted."""
        self.result.refused = list(self.seen.refused.values())
        self.result.findings = notes.about(self.seen)

    def _hook_what_is_imported(self) -> None:
        passes.observe_passes(self.recorder)
        partitioning.observe_backends(self.seen)
        for name, backend in backends.BACKENDS.items():
            if backend.hooked_module in sys.modules and (hooks := backends.module_of(name, "hooks")):
                hooks.observe(self.seen)

    def _enter(self, name: str, handler: Callable[[Step], Any], step: Step) -> Any:
        with self._turn:
            return self._follow(name, handler, step)

    def _follow(self, name: str, handler: Callable[[Step], Any], step: Step) -> Any:
        outer = self._steps[-1] if self._steps else None
        is_part = outer == "to_edge" and name in ("transform", "to_backend")
        if self.recorder.is_busy or (outer and not is_part):  # a pass is making a graph to search for
            with self.recorder.paused():
                return step()
        self._steps.append(name)
        failure = None
        try:
            if not outer:
                self._hook_what_is_imported()
            made = handler(step)
            if not outer and isinstance(made, EdgeProgramManager):
                self.history.gathered = self.seen.take()
                for method, program in entry_points.programs_of(made).items():
                    self._listener.derived(self.history.given[method], program)
            return made
        except BaseException as error:
            failure = error
            raise
        finally:
            self._steps.pop()
            if not outer:
                self.recorder.drop_track()
                self._listener.step_ended(failure)

    def _stage(self, stage: Stage, pass_stage: PassStage) -> None:
        self._context.enter(stage)
        self.recorder.stage = pass_stage

    def _export(self, step: Step) -> ExportedProgram:
        with self.recorder.paused():
            return self._listener.export(step)

    def _prepare(self, step: Step) -> GraphModule:
        self._stage("quantize", "quantize")
        module, quantizer = step.argument(0, "model"), step.argument(1, "quantizer")
        track, transform = self.recorder.begin(module, "torch.export"), quantizer.transform_for_annotation

        def transform_and_tell(module: GraphModule) -> GraphModule:
            run = functools.partial(transform, module)
            module = self.recorder.observe("transform_for_annotation", transform, module, run)
            self._listener.quantizing(track)
            return module

        with mock.patch.object(quantizer, "transform_for_annotation", transform_and_tell):
            return self._convert(step)

    def _convert(self, step: Step) -> GraphModule:
        self._stage("quantize", "quantize")
        name, module = step.function.__name__, step.argument(0, "model")
        return self._listener.quantize(step, lambda: self.recorder.observe(name, step.function, module, step))

    def _to_edge(self, step: Step) -> EdgeProgramManager:
        self._stage("lower", "edge")
        programs = step.argument(0, "programs")
        self._begin(programs if isinstance(programs, dict) else {"forward": programs})
        return self._made(step())

    def _begin(self, programs: dict[str, ExportedProgram]) -> None:
        tracks = {
            name: self.recorder.begin(
                program, "quantisation" if graphs.is_quantized(program) else "torch.export"
            )
            for name, program in programs.items()
        }
        self.history = History(tracks, given=dict(programs))
        self.result.methods = {name: outline.method_of(program) for name, program in programs.items()}
        self._listener.began(tracks)

    def _resume(self, step: Step) -> dict[str, ExportedProgram]:
        """Carry on from the manager whose method is being called. Returns its programs."""
        manager = step.argument(0, "self")
        programs = entry_points.programs_of(manager)
        self._stage("lower", "edge")
        if self._steps[0] == "to_edge":  # as a part of `to_edge_transform_and_lower`
            self._made(manager)
        if history := getattr(manager, _HISTORY, None):
            self.history = history.continued()
            if len(self._steps) == 1:
                self.seen.put_back(history.gathered)
        else:  # the script has put the manager together itself
            self._begin(programs)
        self._partitioned_tracks = {}
        for name, program in programs.items():
            if name in self.history.backends:
                self._partitioned_tracks[name] = self.recorder.begin(program, "partitioning")
            else:
                self.recorder.resume(program, self.history.tracks[name])
        return programs

    def _made(self, manager: EdgeProgramManager) -> EdgeProgramManager:
        history = self.history
        history.revisions = {name: list(track.revisions) for name, track in history.tracks.items()}
        setattr(manager, _HISTORY, history)
        return manager

    def _transform(self, step: Step) -> EdgeProgramManager:
        self._resume(step)
        made, later = step(), self.history.later
        for name, track in self._partitioned_tracks.items():
            later[name] = [*later.get(name, track.revisions[:1]), *track.revisions[1:]]
        return self._made(made)

    def _to_backend(self, step: Step) -> EdgeProgramManager:
        programs, partitioners = self._resume(step), step.argument(1, "partitioner")
        self._unpartitioned = list(partitioners if isinstance(partitioners, dict) else programs)
        return self._made(step())

    def _partitioned(self, partitioner: Partitioner, tagged: ExportedProgram) -> None:
        name = self._unpartitioned.pop(0) if self._unpartitioned else None
        history, specification = self.history, getattr(partitioner, "delegation_spec", None)
        backend = specification.backend_id if specification else type(partitioner).__name__
        if name:
            history.later.pop(name, None)
            history.chain = list(dict.fromkeys([*history.chain, backend]))
        if name and history.backends.setdefault(name, backend) == backend:
            history.left[name] = self._leftovers.partitioned(name, tagged)
            self._leftovers.group(self.result, [call for calls in history.left.values() for call in calls])
            self._listener.progressed()

    def _to_executorch(self, step: Step) -> ExecutorchProgramManager:
        programs, history = self._resume(step), self.history
        if not self.recorder.has_seen_a_pass:
            raise moved("it saw no pass run")
        self._leftovers.finish(self.result, programs, history.backends)
        for name in {backends.name_of(step.backend or "") for step in self.result.steps}:
            if name and backends.BACKENDS[name].hooked_module and name not in self.seen.heard_from:
                raise moved(f"the {name} backend made a delegate without calling its hooks")
        self.result.estimates = self.seen.estimates()
        take = self.recorder.snapshotter.take
        self.seen.final = {name: take(program.graph_module, program) for name, program in programs.items()}
        self.seen.later = history.later
        self.result.final_ops = outline.final_ops(self.seen, programs)
        self._listener.progressed()

        self._stage("emit", "emit")
        for program in programs.values():
            self.recorder.begin(program, "partitioning")
        emitted = step()
        plans = emitted.executorch_program.execution_plan
        self.result.memory_bytes = sum(size for plan in plans for size in plan.non_const_buffer_sizes[1:])
        self.result.pte_bytes, self.result.pte_sha256 = size_and_digest(emitted)
        self.conclude()
        self._listener.emitted(emitted)
        return emitted
