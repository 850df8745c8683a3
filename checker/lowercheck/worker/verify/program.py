"""Running a lowered method, with each delegate at any point of its way through its backend."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from lowercheck.worker import crashes, graphs
from lowercheck.worker.observe.observations import Observations
from lowercheck.worker.observe.recorder import Revision
from lowercheck.worker.observe.snapshot import Op, Snapshot, Snapshotter
from lowercheck.worker.verify import interpreter, runtimes
from lowercheck.worker.verify.eager import UNSEEN, Outputs
from lowercheck.worker.verify.interpreter import Unrunnable
from lowercheck.worker.verify.search import Point
from lowercheck.worker.verify.views import View

# Their blob is their last graph, written out.
_SERIALISE_ONLY = ("VulkanBackend", "ExampleBackend")
# From such a pass on, a graph computes something else on the CPU, and would be blamed for it.
_MISLEADING = {
    "NormalizeDelegateIOLayoutPass": "its inputs and outputs are in memory order",
    "FuseActivationPass": "its activations have been moved into metadata",
}


@dataclass
class _Version:
    made_by: str
    through: str
    run: Callable[[list[Any]], Outputs]
    native: bool = False
    team: bool = False


@dataclass
class _Partition:
    versions: list[_Version]  # from the partitioner's to the last
    beyond: str | None  # why even the last is not what the device runs
    used: int = -1  # the latest that runs
    stopped: str | None = None  # why the one after it does not


class LoweredProgram:
    def __init__(
        self, seen: Observations, snapshot: Snapshot, inputs: list[Any], view: View | None = None
    ) -> None:
        """With a `view`, only graphs run, each as that alters it, and no runtime does."""
        self._seen, self._inputs, self._view = seen, inputs, view
        self._snapshot = view(snapshot) if view else snapshot
        self._partitions: dict[int, _Partition] = {}  # in the order of their first call
        self.outputs: Outputs = {}  # of the run as far as each partition goes
        self._layers: dict[int, list[Any]] = defaultdict(list)

    def run(self, pinned: dict[int, int] | None = None) -> Outputs:
        """Each partition runs as far down its passes as it can, unless `pinned` names its version."""
        buffers: Outputs = {}  # those that a delegate keeps to itself

        def intercept(
            op: Op, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
        ) -> Any:
            if op.form.name != graphs.DELEGATE:
                return function(*args, **kwargs)
            lowered, *inputs = args
            if id(lowered) not in self._partitions:
                self._partitions[id(lowered)] = self._partition(lowered)
            partition = self._partitions[id(lowered)]
            if pinned and id(lowered) in pinned:
                outputs = partition.versions[pinned[id(lowered)]].run(inputs)
            else:
                outputs = _run_latest(partition, inputs)
            for name in lowered.original_module.graph_signature.buffers_to_mutate.values():
                buffers[f"buffer {name}"] = UNSEEN
            buffers.update({name: value for name, value in outputs.items() if name.startswith("buffer")})
            return [value for name, value in outputs.items() if name.startswith("output")]

        outputs = interpreter.run(self._snapshot, self._inputs, intercept)
        self.outputs = self.outputs or buffers | outputs
        return buffers | outputs

    @property
    def layers(self) -> list[Any]:
        """After a run: the int8 tensors inside the partitions, where their runtime shows them."""
        return [tensor for tensors in self._layers.values() for tensor in tensors]

    @property
    def stopped_early(self) -> bool:
        return any(partition.stopped for partition in self._partitions.values())

    def unreached(self) -> list[str]:
        """After a run: the team's passes and patterns that come after the last graph that ran."""
        beyond = (each for part in self._partitions.values() for each in part.versions[part.used + 1 :])
        return list(dict.fromkeys(version.made_by for version in beyond if version.team))

    def coverage(self) -> tuple[str | None, str | None]:
        """After a run: the last step that it checked, and why that is not the end."""
        partitions = list(self._partitions.values())
        short = next((partition for partition in partitions if partition.stopped or partition.beyond), None)
        shown = short or next(iter(partitions), None)
        through = shown.versions[shown.used].through if shown else None
        if short:
            return through, short.stopped or short.beyond
        calls = sum(op.form.name == graphs.DELEGATE for op in self._snapshot.everything)
        idle = calls - len(partitions)
        return (
            through,
            f"the example inputs take no branch that holds {idle} of the partitions" if idle > 0 else None,
        )

    def timeline(self) -> list[Point]:
        """After a run: the program as each partition in turn goes through its backend."""
        points = []
        waiting = dict.fromkeys(self._partitions, 0)
        points.append(Point("partitioning", partial(self.run, dict(waiting))))
        for key, partition in self._partitions.items():
            for index in range(1, partition.used + 1):
                points.append(
                    Point(partition.versions[index].made_by, partial(self.run, waiting | {key: index}))
                )
            del waiting[key]
        return points

    def _partition(self, lowered: Any) -> _Partition:
        delegate, backend = self._seen.delegate_of(lowered), lowered.backend_id
        if delegate:
            revisions = delegate.track.revisions
        else:
            original = lowered.original_module
            revisions = [
                Revision("partitioning", Snapshotter().take(original.graph_module, original), "partitioning")
            ]
        versions, misleading = [], None
        for revision in revisions:
            misleading = misleading or _MISLEADING.get(revision.made_by)
            graph = partial(self._run_graph, revision.snapshot, misleading)
            versions.append(_Version(revision.made_by, revision.through, graph, team=revision.team))
        if self._view:  # XNNPACK's passes take no care to keep a graph's meaning, and none is the team's
            return _Partition(versions[:1] if backend == "XnnpackBackend" else versions, None)
        if delegate and delegate.tosa:
            run = partial(_run_native, runtimes.run_tosa, delegate.tosa, self._layers[id(lowered)], lowered)
            return _Partition(
                [*versions, _Version("TOSA serialisation", "the TOSA reference model", run, True)], None
            )
        if backend == "XnnpackBackend":
            run = partial(_run_native, runtimes.run_on_host, lowered)
            return _Partition(
                [*versions, _Version("XNNPACK serialisation", "the host runtime", run, True)], None
            )
        known = delegate and backend in _SERIALISE_ONLY
        return _Partition(versions, None if known else f"what {backend} compiles cannot be run here")

    def _run_graph(self, snapshot: Snapshot, misleading: str | None, inputs: list[Any]) -> Outputs:
        if misleading:
            raise Unrunnable(misleading)
        return interpreter.run(self._view(snapshot) if self._view else snapshot, inputs, seed=None)


def _run_latest(partition: _Partition, inputs: list[Any]) -> Outputs:
    if partition.used >= 0:
        return partition.versions[partition.used].run(inputs)
    failure = None
    for index, version in reversed(list(enumerate(partition.versions))):
        try:
            outputs = version.run(inputs)
        except (Unrunnable, RuntimeError, ValueError) as error:
            crashes.raise_if_out_of_memory(error)
            if version.native:  # the graphs before it are no substitute
                raise Unrunnable(f"{version.through} could not run it: {error}") from error
            partition.stopped, failure = f"after {version.made_by}, {error}", error
        else:
            partition.used = index
            return outputs
    raise Unrunnable(str(failure))


def _run_native(runtime: Callable[..., list[Any]], *args: Any) -> Outputs:
    return {f"output {index}": value for index, value in enumerate(runtime(*args))}
