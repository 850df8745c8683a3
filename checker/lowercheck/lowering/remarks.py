"""What is worth saying about a lowering without failing it."""

from lowercheck.lowering.observations import Observations
from lowercheck.lowering.recording.snapshot import Op, Snapshot
from lowercheck.results import Estimates, Finding

_COPY = "dim_order_ops._to_dim_order_copy.default"


def remarks(seen: Observations) -> list[Finding]:
    found = [
        Finding(
            level="note",
            kind="idle-pass",
            message=f"{name} says that it modified the graph, but changed nothing",
        )
        for name, changed in seen.recorder.claims.items()
        if not changed
    ]
    finals = [*seen.final.values(), *(delegate.track.moments[-1].snapshot for delegate in seen.delegates)]
    if pairs := sum(map(_round_trips, finals)):
        count = (
            "1 pair of layout copies undoes itself"
            if pairs == 1
            else f"{pairs} pairs of layout copies undo each other"
        )
        found.append(Finding(level="note", kind="layout-copies", message=f"{count} in the final graph"))
    return found


def estimates(seen: Observations) -> Estimates | None:
    """Partitions run in turn, so they share their SRAM."""
    parts = [delegate.estimates for delegate in seen.delegates if delegate.estimates]
    if not parts:
        return None
    return Estimates(
        sram_bytes=max(part.sram_bytes or 0 for part in parts) or None,
        flash_bytes=sum(part.flash_bytes or 0 for part in parts) or None,
        cycles=sum(part.cycles or 0 for part in parts) or None,
    )


def _round_trips(snapshot: Snapshot) -> int:
    ops = {op.key: op for op in snapshot.everything}
    paired: set[int] = set()
    for second in ops.values():
        first = ops.get(second.inputs[0]) if _is_layout_copy(second, ops) else None
        if first and first.key not in paired and _is_layout_copy(first, ops):  # noqa: SIM102
            if _is_contiguous(second) == _is_contiguous(ops[first.inputs[0]]) != _is_contiguous(first):
                paired.add(second.key)
    return len(paired)


def _is_layout_copy(op: Op, ops: dict[int, Op]) -> bool:
    if op.form.name != _COPY or op.inputs[0] not in ops:
        return False
    return op.kwargs.get("dtype") in (None, ops[op.inputs[0]].form.dtypes)


def _is_contiguous(op: Op) -> bool:
    order = op.kwargs.get("dim_order") if op.form.name == _COPY else None
    return order == sorted(order) if order else "channels-last" not in str(op.form.layout)
