"""Running a lowered method as graphs, with each delegate at any point of its way through its backend."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from executorch.exir.lowered_backend_module import LoweredBackendModule
from torch import Tensor

from lowercheck.worker import graphs
from lowercheck.worker.observe.observations import Observations
from lowercheck.worker.observe.recorder import Revision
from lowercheck.worker.observe.snapshot import Op, Snapshot, Snapshotter
from lowercheck.worker.verify import interpreter, outputs, views
from lowercheck.worker.verify.backend import runtime_of
from lowercheck.worker.verify.interpreter import Unrunnable
from lowercheck.worker.verify.outputs import Buffers, Outputs
from lowercheck.worker.verify.reference import ReferenceCall
from lowercheck.worker.verify.search import Checkpoint
from lowercheck.worker.verify.views import View


class _Version(NamedTuple):
    made_by: str
    through: str
    run: Callable[[list[Any], Buffers], Outputs]
    by_user: bool = False


class Partition:
    def __init__(self, seen: Observations, lowered: LoweredBackendModule, view: View | None) -> None:
        self.lowered, self.runtime = lowered, runtime_of(lowered.backend_id)
        self.delegate, self._view = seen.delegate_of(lowered), view
        self.updates = set(lowered.original_module.graph_signature.buffers_to_mutate.values())
        self.used: int | None = None  # the latest version that runs, once it has been called
        self.stopped: str | None = None  # why the one after that does not
        self.layers: list[Tensor] = []  # the int8 tensors inside its latest simulation
        original = lowered.original_module
        revisions = (
            self.delegate.track.revisions
            if self.delegate
            else [
                Revision("partitioning", Snapshotter().take(original.graph_module, original), "partitioning")
            ]
        )
        self.versions, misleading = list[_Version](), None
        for revision in revisions:
            if self.versions and not self.runtime.passes_keep_meaning:
                misleading = "its graph no longer means the same on the CPU"
            misleading = misleading or self.runtime.passes_that_change_meaning.get(revision.made_by)
            run = partial(self._run_graph, revision.snapshot, misleading)
            self.versions.append(_Version(revision.made_by, revision.through, run, revision.by_user))
        self.keeps_updates = bool(self.updates) and self.runtime.keeps_updates(lowered)
        can_simulate = not view and not self.keeps_updates  # a simulation keeps none
        self.simulation = self.runtime.simulation(lowered, self.delegate) if can_simulate else None
        if self.simulation:
            self.versions.append(_Version(self.simulation.step, self.simulation.name, self._simulate))

    def run(self, inputs: list[Any], state: Buffers) -> Outputs:
        """As far down its passes as it can be run."""
        if self.simulation:
            self.used = len(self.versions) - 1
        if self.used is not None:
            return self.versions[self.used].run(inputs, state)
        for index, version in reversed(list(enumerate(self.versions))):
            try:
                given = version.run(inputs, state)
            except Unrunnable as error:
                if not index:
                    raise
                self.stopped = f"after {version.made_by}, {error}"
            else:
                self.used = index
                break
        return given

    @property
    def versions_not_run(self) -> list[_Version]:
        return self.versions[(self.used or 0) + 1 :]

    @property
    def gap(self) -> str | None:
        """After a run: why what ran is not what the backend was handed last."""
        if self.stopped:
            names = ", ".join(dict.fromkeys(each.made_by for each in self.versions_not_run if each.by_user))
            return self.stopped + (f"; nothing checked {names}" if names else "")
        is_known = self.simulation or (self.delegate and self.runtime.serializes_graph_as_is)
        return None if is_known else f"what {self.lowered.backend_id} compiles cannot be run here"

    def _run_graph(
        self, snapshot: Snapshot, misleading: str | None, inputs: list[Any], state: Buffers
    ) -> Outputs:
        if misleading:
            raise Unrunnable(misleading)
        if self.runtime.stand_ins:
            snapshot = views.with_stand_ins(snapshot, self.runtime.stand_ins)
        snapshot = self._view(snapshot) if self._view else snapshot
        return interpreter.run(snapshot, inputs, seed=None, state=state)

    def _simulate(self, inputs: list[Any], state: Buffers) -> Outputs:
        assert self.simulation
        self.layers = []
        updates = self.versions[0].run(inputs, state) if self.updates else {}
        return updates | outputs.numbered(self.simulation.run(inputs, self.layers))


class LoweredGraphs:
    """A program's methods as they were before they were emitted."""

    def __init__(
        self, seen: Observations, history: dict[str, list[Revision]], view: View | None = None
    ) -> None:
        """With a `view`, each graph runs as that alters it, and nothing is simulated."""
        self._seen, self._history, self._view = seen, history, view
        self._partitions: dict[int, Partition] = {}

    def viewed(self, view: View) -> "LoweredGraphs":
        return LoweredGraphs(self._seen, self._history, view)

    def unsimulated(self) -> "LoweredGraphs":
        return self.viewed(lambda snapshot: snapshot)

    def partition(self, lowered: LoweredBackendModule) -> Partition:
        key = id(lowered.processed_bytes)  # which copies of the module share
        if key not in self._partitions:
            self._partitions[key] = Partition(self._seen, lowered, self._view)
        return self._partitions[key]

    def partitions(self, method: str) -> list[Partition]:
        targets = (op.target for op in self._seen.final[method].everything)
        return [self.partition(target) for target in targets if isinstance(target, LoweredBackendModule)]

    def run(
        self,
        ref_call: ReferenceCall,
        pinned: dict[Partition, int] | None = None,
        earlier: Snapshot | None = None,
    ) -> Outputs:
        """Each partition runs as far down its passes as it can, unless `pinned` names its version."""
        held: Outputs = {}  # the buffers inside delegates

        def intercept(op: Op, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
            if op.form.name != graphs.DELEGATE:
                return function(*args, **kwargs)
            partition = self.partition(args[0])
            run = (
                partition.versions[pinned[partition]].run if pinned and partition in pinned else partition.run
            )
            given = run(list(args[1:]), ref_call.state)
            held.update({name: value for name, value in given.items() if outputs.is_buffer(name)})
            return outputs.results(given)

        return self._run(earlier or self._seen.final[ref_call.call.method], ref_call, intercept) | held

    def timeline(self, ref_call: ReferenceCall) -> list[Checkpoint]:
        """The method after each of its passes, and then as each partition goes through its backend."""
        revisions = self._history[ref_call.call.method]
        points = [Checkpoint(each.made_by, partial(self._run, each.snapshot, ref_call)) for each in revisions]
        waiting = dict.fromkeys(self.partitions(ref_call.call.method), 0)
        points += [
            Checkpoint(each.made_by, partial(self.run, ref_call, dict(waiting), each.snapshot))
            for each in self._seen.later.get(ref_call.call.method, ())
        ] or [Checkpoint("partitioning", partial(self.run, ref_call, dict(waiting)))]
        for partition in list(waiting):
            for index, version in list(enumerate(partition.versions))[1 : (partition.used or 0) + 1]:
                run = partial(self.run, ref_call, waiting | {partition: index})
                points.append(Checkpoint(version.made_by, run))
            del waiting[partition]
        return points

    def _run(
        self, snapshot: Snapshot, ref_call: ReferenceCall, intercept: interpreter.Intercept | None = None
    ) -> Outputs:
        snapshot = self._view(snapshot) if self._view else snapshot
        return interpreter.run(snapshot, ref_call.inputs, intercept, state=ref_call.state)
