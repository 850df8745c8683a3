"""What differs between two snapshots, with node names ignored."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from lowercheck.worker.observe.snapshot import Form, Op, Snapshot

_FEATURES = ("arguments", "dtypes", "shapes", "layout")
_NOT_OPERATORS = {"input", "constant", "branch", "output", "getitem"}


@dataclass
class Changes:
    net: Counter[str] = field(default_factory=Counter)  # operators; negative for those removed
    changed: Counter[str] = field(default_factory=Counter)

    def __bool__(self) -> bool:
        return any(self.net.values()) or bool(+self.changed)

    def add(self, other: "Changes") -> None:
        self.net.update(other.net)
        self.changed.update(other.changed)

    def subtract(self, other: "Changes") -> None:
        self.net.subtract(other.net)
        self.changed.subtract(other.changed)


def compare(before: Snapshot, after: Snapshot) -> Changes:
    changes = Changes()
    if before is after or before.identity == after.identity:
        return changes
    old, new = (
        Counter(op.form for op in side.everything if op.kind != "constant") for side in (before, after)
    )
    old, new = old - new, new - old
    gone, come = _by(old), _by(new)
    changes.net.update({name: come[name] - gone[name] for name in gone | come if name not in _NOT_OPERATORS})
    # Calls of one operator on both sides are the same calls, altered.
    altered = (gone & come).total()
    for feature in _FEATURES:
        changes.changed[feature] = altered - (_by(old, feature) & _by(new, feature)).total()
    changes.changed.update(_constants(before, after))
    if not changes:
        changes.changed["connections"] = max(1, (_wiring(after) - _wiring(before)).total())
    return changes


def _by(forms: Counter[Form], feature: str | None = None) -> Counter[Any]:
    counts: Counter[object] = Counter()
    for form, count in forms.items():
        if form.name != "getitem":  # it only mirrors the call that it unpacks
            counts[(form.name, getattr(form, feature)) if feature else form.name] += count
    return counts


def _constants(before: Snapshot, after: Snapshot) -> dict[str, int]:
    old, new = ([op for op in side.everything if op.kind == "constant"] for side in (before, after))
    gone, come = _unmatched(old, new), _unmatched(new, old)
    changed = (Counter(op.source for op in gone) & Counter(op.source for op in come)).total()
    return {
        "constants added": len(come) - changed,
        "constants removed": len(gone) - changed,
        "constants changed": changed,
    }


def _unmatched(ops: list[Op], others: list[Op]) -> list[Op]:
    """Those with no equal among `others`. One with the same name is matched first."""
    named = {(op.source, op.form) for op in ops} & {(op.source, op.form) for op in others}
    spare = Counter(op.form for op in others if (op.source, op.form) not in named)
    left = []
    for op in ops:
        if (op.source, op.form) not in named:
            spare[op.form] -= 1
            if spare[op.form] < 0:
                left.append(op)
    return left


def _wiring(snapshot: Snapshot) -> Counter[object]:
    forms = {op.key: op.form for op in snapshot.everything}
    return Counter((op.form, *map(forms.get, op.inputs)) for op in snapshot.everything)
