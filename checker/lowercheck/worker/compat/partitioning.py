"""Partitioners and backends in general: what was left out, and what became of each partition."""

from collections.abc import Callable
from typing import Any

from executorch.exir.backend.partitioner import Partitioner, PartitionResult
from torch.export import ExportedProgram
from torch.fx import Node

from lowercheck.worker.compat.patching import defining, find, wrap, wrap_attribute
from lowercheck.worker.observe.observations import REASON, Delegate, Observations


def note_reason(node: object, reason: object) -> None:
    if isinstance(node, Node) and reason:
        node.meta.setdefault(REASON, str(reason))


def observe_backends(seen: Observations) -> None:
    recorder = seen.recorder

    def partition(stock: Callable[..., Any], self: Partitioner, program: ExportedProgram) -> PartitionResult:
        with recorder.paused():
            result = stock(self, program)
        seen.partitioned(self, result.tagged_exported_program)
        return result

    def preprocess(stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if seen.current:  # one backend builds on another
            return stock(*args, **kwargs)
        program = kwargs.get("edge_program") or next(arg for arg in args if not isinstance(arg, type))
        with recorder.in_backend():
            track = recorder.begin(program, "partitioning")
            delegate = seen.current = Delegate(
                track, {op.form.name for op in track.revisions[0].snapshot.ops}
            )
            try:
                result = stock(*args, **kwargs)
            finally:
                seen.current = None
        delegate.blob, delegate.track.program = result.processed_bytes, None
        seen.delegates.append(delegate)
        return result

    def rejected(stock: Callable[..., Any], self: Any, node: object, reason: str) -> Any:
        note_reason(node, reason)
        return stock(self, node, reason)

    wrap("executorch.exir.backend.partitioner:Partitioner.__call__", partition)
    for backend in defining(find("executorch.exir.backend.backend_details:BackendDetails"), "preprocess"):
        wrap_attribute(backend, "preprocess", preprocess)
    wrap("executorch.exir.backend.utils:WhyNoPartitionReporter.report_reject", rejected)
    wrap("executorch.exir.backend.utils:WhyNoPartition.__call__", rejected)
