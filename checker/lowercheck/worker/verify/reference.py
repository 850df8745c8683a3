"""The graphs that a program is held against, called in turn so that their buffers carry over."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from lowercheck.worker.observe.snapshot import Snapshot
from lowercheck.worker.verify import interpreter
from lowercheck.worker.verify.calls import Call, Slot
from lowercheck.worker.verify.interpreter import Intercept
from lowercheck.worker.verify.outputs import Buffers, Outputs, buffers

_State = dict[Slot, Tensor]


@dataclass(eq=False)
class Reference:
    snapshots: Mapping[str, Snapshot]
    slots: Mapping[str, Mapping[str, Slot]]
    start: _State
    forgotten: frozenset[tuple[str, str]] = frozenset()  # the methods' buffers whose updates do not last
    # For each kind of run, the calls that it has made and where they left it.
    _reached: dict[int | None, tuple[Sequence[Call], _State]] = field(default_factory=dict, init=False)

    def last_of(self, calls: Sequence[Call]) -> "ReferenceCall":
        """The last of `calls`, after the others."""
        return ReferenceCall(
            self, tuple(calls[:-1]) if self.start else (), calls[-1], self.snapshots[calls[-1].method]
        )

    def before(
        self, ref_call: "ReferenceCall", trial: int | None = None, intercept: Intercept | None = None
    ) -> Buffers:
        """The buffers as `ref_call` finds them. Each `trial` has its own intercept throughout."""
        made, state = self._reached.get(trial, ((), self.start))
        if tuple(made) != ref_call.earlier[: len(made)]:
            made, state = (), self.start
        for call in ref_call.earlier[len(made) :]:
            found = self._named(call.method, state)
            outputs = interpreter.run(self.snapshots[call.method], call.inputs, intercept, state=found)
            slots = self.slots[call.method]
            state = state | {
                slots[name]: value
                for name, value in buffers(outputs).items()
                if name in slots and (call.method, name) not in self.forgotten
            }
        self._reached[trial] = ref_call.earlier, state
        return self._named(ref_call.call.method, state)

    def _named(self, method: str, state: _State) -> Buffers:
        return {name: state[slot] for name, slot in self.slots.get(method, {}).items()}


@dataclass(eq=False)
class ReferenceCall:
    reference: Reference
    earlier: tuple[Call, ...]
    call: Call
    snapshot: Snapshot

    @property
    def inputs(self) -> list[Any]:
        return self.call.inputs

    @functools.cached_property
    def state(self) -> Buffers:
        return self.reference.before(self)

    @functools.cached_property
    def outputs(self) -> Outputs:
        return self.run()

    def run(self, intercept: Intercept | None = None, seed: int = 0) -> Outputs:
        return interpreter.run(self.snapshot, self.inputs, intercept, seed, self.state)

    def trial(self, number: int, throughout: Intercept, now: Intercept) -> Outputs:
        """With the earlier calls disturbed too, since their errors stay in the buffers."""
        state = self.reference.before(self, number, throughout)
        return interpreter.run(self.snapshot, self.inputs, now, state=state)
