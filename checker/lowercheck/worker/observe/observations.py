"""What the hooks gather during one lowering."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from executorch.exir.backend.partitioner import Partitioner
from executorch.exir.lowered_backend_module import LoweredBackendModule
from torch.export import ExportedProgram
from torch.fx import Node

from lowercheck.ownership import Ownership
from lowercheck.results import Estimates, Fault, PassRun, Refusal
from lowercheck.worker import graphs, locations
from lowercheck.worker.observe.recorder import Recorder, Revision, Track
from lowercheck.worker.observe.snapshot import Snapshot

REASON = "lowercheck_reason"  # in a node's metadata, which survives copies of the graph


@dataclass(eq=False)
class Delegate:
    """One partition's way through its backend."""

    track: Track
    claimed: set[str]  # the operators that the partitioner handed over
    blob: bytes = b""
    serialized: Any = None  # its last graph, in whatever form its backend's hooks keep it
    estimates: Estimates | None = None


@dataclass
class Gathered:
    """What belongs to one program, of the several that a script may be working on."""

    runs: list[PassRun] = field(default_factory=list)
    delegates: list[Delegate] = field(default_factory=list)
    refused: dict[object, Refusal] = field(default_factory=dict)
    warnings: dict[str, Fault] = field(default_factory=dict)  # by kind


@dataclass
class Observations:
    ownership: Ownership
    recorder: Recorder
    partitioned: Callable[[Partitioner, ExportedProgram], None]  # told of the tagged program
    delegates: list[Delegate] = field(default_factory=list)
    current: Delegate | None = None
    refused: dict[object, Refusal] = field(default_factory=dict)
    warnings: dict[str, Fault] = field(default_factory=dict)
    final: dict[str, Snapshot] = field(default_factory=dict)  # each method, with its delegates in place
    later: dict[str, list[Revision]] = field(default_factory=dict)  # through the passes after partitioning
    heard_from: set[str] = field(default_factory=set)  # the backends whose own hooks have been called

    def take(self) -> Gathered:
        """All since the last time."""
        taken = Gathered(self.recorder.runs, self.delegates, self.refused, self.warnings)
        self.recorder.runs, self.delegates, self.refused, self.warnings = [], [], {}, {}
        return taken

    def put_back(self, earlier: Gathered) -> None:
        self.recorder.runs = earlier.runs + self.recorder.runs
        self.delegates = earlier.delegates + self.delegates
        self.refused = copy.deepcopy(earlier.refused) | self.refused
        self.warnings = earlier.warnings | self.warnings

    def delegate_of(self, lowered: LoweredBackendModule) -> Delegate | None:
        """None for a backend that compiles all its partitions in one call."""
        blob = lowered.processed_bytes
        same = [delegate for delegate in self.delegates if delegate.blob is blob]
        return next(iter(same or [delegate for delegate in self.delegates if delegate.blob == blob]), None)

    def estimates(self) -> Estimates | None:
        """Partitions run in turn, so they share their SRAM."""
        parts = [delegate.estimates for delegate in self.delegates if delegate.estimates]
        if not parts:
            return None
        return Estimates(
            sram_bytes=max(part.sram_bytes or 0 for part in parts) or None,
            flash_bytes=sum(part.flash_bytes or 0 for part in parts) or None,
            cycles=sum(part.cycles or 0 for part in parts) or None,
        )

    def refuse(self, node: Node, reason: str) -> None:
        op, module = graphs.op_name(node.target), locations.module_path(node)
        where = locations.near_node(self.ownership, node)
        new = Refusal(
            op=op, count=0, reason=reason, tensors=graphs.signature(node), module=module, **where.fields()
        )
        new.arguments = graphs.plain_arguments(node)
        self.refused.setdefault((op, where, module, reason), new).count += 1
