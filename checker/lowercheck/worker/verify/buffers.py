"""The ways in which an emitted program is known to treat a buffer otherwise than the model does."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from lowercheck.worker.verify.calls import Call, Slot
from lowercheck.worker.verify.outputs import same
from lowercheck.worker.verify.reference import Reference
from lowercheck.worker.verify.shipped import SHARED, Shipped

_TRIED_ALONE = 8


class Lapse(NamedTuple):
    """It is a fault only if it changes an output: a buffer may be overwritten before it is read."""

    kind: Literal["lost-start-value", "unshared-buffer", "lost-update"]
    slot: Slot
    method: str
    name: str
    start: Tensor | None = None  # what the program begins with instead
    advice: str | None = None


def lapses(reference: Reference, shipped: Shipped) -> Iterator[Lapse]:
    users = defaultdict(list)
    for method, slots in reference.slots.items():
        planned = shipped.buffers(method)
        for name, slot in slots.items():
            node = planned.get(name)
            users[slot].append((method, name, node, bool(node and node.meta["spec"].mem_id == SHARED)))
    for slot, uses in users.items():
        is_shared = all(shared for *_, shared in uses)
        readers = [method for method, name, node, _ in uses if node is None and shipped.freezes(method, name)]
        for method, name, node, _ in uses:
            setters = [each for _, _, each, _ in uses] if is_shared else [node]
            start = next(op.target for op in reference.snapshots[method].ops if op.source == name)
            if not any(each is None or each.meta.get("et_init_buffer") for each in setters):
                start = torch.zeros_like(start)
            if not torch.equal(start, reference.start[slot]):
                yield Lapse("lost-start-value", slot, method, name, start)
            if len(uses) > 1 and not is_shared:
                yield Lapse("unshared-buffer", slot, method, name, advice=_on_sharing(name, readers))
            for partition in map(shipped.partitions.get, shipped.nodes[method].values()):
                if (
                    partition
                    and name in partition.updates
                    and not partition.runtime.keeps_updates(partition.lowered)
                ):
                    yield Lapse(
                        "lost-update", slot, method, name, advice=partition.runtime.advice_on_updates()
                    )


def _on_sharing(name: str, readers: list[str]) -> str:
    switch = (
        "`share_mutable_buffers` on your script's `MemoryPlanningPass`, "
        "and under `emit` for a registered model"
    )
    if not readers:
        return f"Set {switch}."
    return (
        f"`{readers[0]}` only reads it, so a delegate takes a constant copy. "
        f"Write to it there too, as in `self.{name}.add_(0)`, and set {switch}."
    )


def lapsing(reference: Reference, found: Sequence[Lapse]) -> Reference:
    """A reference that treats its buffers as `found` says."""
    slots = {method: dict(each) for method, each in reference.slots.items()}
    start = dict(reference.start)
    for lapse in found:
        if lapse.kind == "unshared-buffer":
            own = slots[lapse.method][lapse.name] = max(start) + 1
            start[own] = reference.start[lapse.slot]
    start |= {slots[lapse.method][lapse.name]: lapse.start for lapse in found if lapse.start is not None}
    forgotten = frozenset((lapse.method, lapse.name) for lapse in found if lapse.kind == "lost-update")
    return Reference(reference.snapshots, slots, start, forgotten)


def lingering(
    reference: Reference, found: Sequence[Lapse], calls: Sequence[Call], shows: Callable[[list[Lapse]], bool]
) -> Iterator[str]:
    """In words, the lapses that changed no result but have left a buffer wrong, for a later call to read."""
    for lapse in {lapse.kind: lapse for lapse in reversed(found)}.values():
        alike = [each for each in found if each.kind == lapse.kind]
        if shows(alike):  # it would have, so the program that ran does not have it
            continue
        after = [*calls, *(call for call in calls if call.method == lapse.method)][: len(calls) + 1]
        right, wrong = reference.scene(after).state, lapsing(reference, alike).scene(after).state
        if names := [name for name in right if not same(right[name], wrong[name])]:
            yield f"buffer `{names[0]}` differs from the model's ({lapse.kind}), but no call showed it"


def telling(found: Sequence[Lapse], shows: Callable[[list[Lapse]], bool]) -> Iterator[list[Lapse]]:
    """For each kind that `shows` in an output, the lapses that do."""
    for kind in dict.fromkeys(lapse.kind for lapse in found):
        alike = [lapse for lapse in found if lapse.kind == kind]
        if shows(alike):
            slots = dict.fromkeys(lapse.slot for lapse in alike)
            apart = [[lapse for lapse in alike if lapse.slot == slot] for slot in slots]
            alone = filter(shows, apart) if 1 < len(apart) <= _TRIED_ALONE else ()
            yield [lapse for group in alone for lapse in group] or alike
