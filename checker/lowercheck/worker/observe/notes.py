"""What is worth saying about a lowering without failing it."""

from lowercheck.results import Finding
from lowercheck.worker.observe.observations import Observations
from lowercheck.worker.observe.snapshot import Snapshot

_COPY = "dim_order_ops._to_dim_order_copy.default"


def about(seen: Observations) -> list[Finding]:
    found = [
        Finding(
            level="note",
            kind="idle-pass",
            message=f"{name} says that it modified the graph, but changed nothing",
        )
        for name, changed in seen.recorder.claims.items()
        if not changed
    ]
    finals = [*seen.final.values(), *(delegate.track.revisions[-1].snapshot for delegate in seen.delegates)]
    if pairs := sum(map(_round_trips, finals)):
        count = (
            "1 pair of layout copies undoes itself"
            if pairs == 1
            else f"{pairs} pairs of layout copies undo each other"
        )
        found.append(Finding(level="note", kind="layout-copies", message=f"{count} in the final graph"))
    return found


def _round_trips(snapshot: Snapshot) -> int:
    ops = {op.key: op for op in snapshot.everything}
    copies = {key: op for key, op in ops.items() if op.form.name == _COPY and op.inputs[0] in ops}
    paired: set[int] = set()
    for key, second in copies.items():
        before = ops[second.inputs[0]]
        while "quantize_per_tensor" in before.form.name and before.inputs[0] in ops:  # the same in any layout
            before = ops[before.inputs[0]]
        first = copies.get(before.key)
        if first and first.key not in paired and first.kwargs.get("dtype") == second.kwargs.get("dtype"):
            orders = [copy.kwargs.get("dim_order") or [] for copy in (first, second)]
            if [order == sorted(order) for order in orders].count(True) == 1:  # there and back
                paired.add(key)
    return len(paired)
