"""The ways in which an emitted program is known to treat a buffer otherwise than the model does."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from lowercheck.config.plan import Tolerance
from lowercheck.worker.locations import Location
from lowercheck.worker.verify import faults, outputs, tolerances
from lowercheck.worker.verify.calls import Call, Script, Slot
from lowercheck.worker.verify.reference import Reference
from lowercheck.worker.verify.shipped import SHARED, ShippedProgram
from lowercheck.worker.verify.tally import Tally

_TRIED_ALONE = 8


class Lapse(NamedTuple):
    """It is a fault only if it changes an output: a buffer may be overwritten before it is read."""

    kind: Literal["lost-start-value", "unshared-buffer", "lost-update"]
    slot: Slot
    method: str
    name: str
    start: Tensor | None = None  # what the program begins with instead
    advice: str | None = None


class BufferCheck:
    def __init__(
        self,
        tally: Tally,
        script: Script,
        reference: Reference,
        shipped: ShippedProgram,
        tolerance: Tolerance,
    ) -> None:
        self._tally, self._script, self._reference, self._tolerance = tally, script, reference, tolerance
        self.lapses = list(_lapses(reference, shipped))
        self.as_emitted = _with_lapses(reference, self.lapses)

    def report_folded(self) -> None:
        """Quantisation makes a constant of a buffer that a method only reads, in the reference too."""
        for method, kept in self._reference.slots.items():
            for name, slot in self._script.slots[method].items():
                users = [other for other, slots in self._reference.slots.items() if slot in slots.values()]
                if users and slot not in kept.values():
                    call = next(call for call in self._script.calls if call.method == method)
                    where = self._script.written_at.get(slot, Location())
                    fault = faults.lapse("unshared-buffer", [name], [*users, method], call, where)
                    fault.reason = f"quantisation made it a constant in `{method}`, which only reads it"
                    fault.advice = f"Write the buffer back to itself in `{method}`, or do not quantise it."
                    self._tally.add(fault)

    def report_lapses(self, calls: Sequence[Call]) -> None:
        """Those that change the results of the last of `calls`, as one fault for each kind."""
        known, shows = {fault.kind for fault in self._tally.facts.faults}, self._changes_results(calls)
        for kind in dict.fromkeys(lapse.kind for lapse in self.lapses):
            alike = [lapse for lapse in self.lapses if lapse.kind == kind]
            if kind in known or not shows(alike):
                continue
            slots = dict.fromkeys(lapse.slot for lapse in alike)
            apart = [[lapse for lapse in alike if lapse.slot == slot] for slot in slots]
            alone = filter(shows, apart) if 1 < len(apart) <= _TRIED_ALONE else ()
            blamed = [lapse for group in alone for lapse in group] or alike
            names, methods = [each.name for each in blamed], [each.method for each in blamed]
            where = self._script.written_at.get(blamed[0].slot, Location())
            fault = faults.lapse(kind, names, methods, calls[-1], where)
            fault.advice = fault.advice or blamed[0].advice
            self._tally.add(fault)

    def note_unseen_lapses(self) -> None:
        """Those that changed no result but have left a buffer wrong, for a later call to read."""
        if not self.lapses or self._tally.facts.faults:
            return
        with self._tally.guarding(None):
            calls = self._script.sessions[0]
            shows = self._changes_results(calls)
            for kind in dict.fromkeys(lapse.kind for lapse in reversed(self.lapses)):
                alike = [lapse for lapse in self.lapses if lapse.kind == kind]
                if shows(alike):  # it would have, so the program that ran does not have it
                    continue
                after = [*calls, *(call for call in calls if call.method == alike[0].method)][
                    : len(calls) + 1
                ]
                right = self._reference.last_of(after).state
                wrong = _with_lapses(self._reference, alike).last_of(after).state
                if names := [name for name in right if not outputs.same(right[name], wrong[name])]:
                    self._tally.gaps.append(
                        f"buffer `{names[0]}` differs from the model's ({kind}), but no call showed it"
                    )

    def _changes_results(self, calls: Sequence[Call]) -> Callable[[list[Lapse]], bool]:
        """Whether some lapses would change those of the last of `calls`."""
        ref_call = self._reference.last_of(calls)
        judge = tolerances.judge(ref_call, outputs.without_updates(ref_call.outputs), self._tolerance)
        return lambda lapses: not judge.agrees(_with_lapses(self._reference, lapses).last_of(calls).outputs)


def _lapses(reference: Reference, shipped: ShippedProgram) -> Iterator[Lapse]:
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
                if partition and name in partition.updates and not partition.keeps_updates:
                    yield Lapse("lost-update", slot, method, name)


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


def _with_lapses(reference: Reference, found: Sequence[Lapse]) -> Reference:
    slots = {method: dict(each) for method, each in reference.slots.items()}
    start = dict(reference.start)
    for lapse in found:
        if lapse.kind == "unshared-buffer":
            own = slots[lapse.method][lapse.name] = max(start) + 1
            start[own] = reference.start[lapse.slot]
    start |= {slots[lapse.method][lapse.name]: lapse.start for lapse in found if lapse.start is not None}
    forgotten = frozenset((lapse.method, lapse.name) for lapse in found if lapse.kind == "lost-update")
    return Reference(reference.snapshots, slots, start, forgotten)
