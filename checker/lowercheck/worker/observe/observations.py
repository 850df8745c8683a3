"""What the hooks gather during one lowering."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from lowercheck.ownership import Ownership
from lowercheck.results import Estimates, Refusal
from lowercheck.worker import graphs, locations
from lowercheck.worker.observe.recorder import Recorder, Track
from lowercheck.worker.observe.snapshot import Snapshot

if TYPE_CHECKING:
    from collections.abc import Callable

REASON = "lowercheck_reason"  # in a node's metadata, which survives copies of the graph


@dataclass(eq=False)
class Delegate:
    """One partition's way through its backend."""

    track: Track
    claimed: set[str]  # the operators that the partitioner handed over
    blob: bytes = b""
    tosa: bytes | None = None
    estimates: Estimates | None = None


@dataclass
class Observations:
    ownership: Ownership
    recorder: Recorder
    partitioned: "Callable[[Any, Any], None]"  # told each partitioner and its tagged program
    delegates: list[Delegate] = field(default_factory=list)
    current: Delegate | None = None
    refused: dict[Any, Refusal] = field(default_factory=dict)
    final: dict[str, Snapshot] = field(default_factory=dict)  # each method, with its delegates in place

    def delegate_of(self, lowered: Any) -> Delegate | None:
        """None for a backend that compiles all its partitions in one call."""
        blob = lowered.processed_bytes
        same = [delegate for delegate in self.delegates if delegate.blob is blob]
        return next(iter(same or [delegate for delegate in self.delegates if delegate.blob == blob]), None)

    def refuse(self, node: Any, reason: str) -> None:
        op, where, module = (
            graphs.op_name(node.target),
            locations.near_node(self.ownership, node),
            locations.module_path(node),
        )
        new = Refusal(
            op=op, count=0, reason=reason, tensors=graphs.signature(node), module=module, **where.fields()
        )
        new.arguments = graphs.plain_arguments(node)
        self.refused.setdefault((op, where, module, reason), new).count += 1
