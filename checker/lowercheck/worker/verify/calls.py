"""The calls that are made of a model, and then of each of its programs."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn

from lowercheck.results import Fault
from lowercheck.worker import graphs
from lowercheck.worker.locations import Location
from lowercheck.worker.observe.snapshot import Snapshot
from lowercheck.worker.verify.outputs import Outputs

Slot = int  # one buffer of the model, whatever each method calls it


class Size(NamedTuple):
    """A dynamic size that a call goes beyond the example with."""

    name: str
    example: int
    declared: Literal["bounded", "open", "fixed"]  # "fixed": declared dynamic, but exported as a constant
    where: Location  # of its input's first use


@dataclass(eq=False)
class Call:
    method: str
    inputs: list[Any]  # in the order of the graph's placeholders
    origin: str  # completes "call 2, `forward(...)`, with ..."
    size: Size | None = None
    is_sample: bool = False
    number: int = 0
    expected: Outputs = field(default_factory=dict)  # the model's own
    exact: Outputs | None = None  # the float model's, where a script quantised the model itself

    @property
    def varies_a_fixed_size(self) -> bool:
        return self.size is not None and self.size.declared == "fixed"

    def __str__(self) -> str:
        shown = [_shown(value) for value in self.inputs[:6]] + ["..."] * (len(self.inputs) > 6)
        return f"call {self.number}, `{self.method}({', '.join(shown)})`, with {self.origin}"


@dataclass
class Script:
    sessions: list[list[Call]] = field(default_factory=list)  # each begins from the model's start
    start: dict[Slot, Tensor] = field(default_factory=dict)  # of the buffers that some method updates
    slots: dict[str, dict[str, Slot]] = field(default_factory=dict)  # for each method, those that it uses
    places: dict[tuple[int, int] | None, Slot] = field(default_factory=dict)  # by `address`
    written_at: dict[Slot, Location] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)  # that any program of this model has
    gaps: list[str] = field(default_factory=list)  # what the calls leave unchecked

    @property
    def calls(self) -> list[Call]:
        return [call for session in self.sessions for call in session]

    def slots_in(self, method: str, snapshot: Snapshot) -> dict[str, Slot]:
        """Quantisation may rename a buffer or copy it, but does not do both."""
        used, named = {key for op in snapshot.ops for key in op.inputs}, self.slots.get(method, {})
        found = {
            op.source: named.get(op.source, self.places.get(address(op.target)))
            for op in snapshot.ops
            if op.source and op.key in used
        }
        return {name: slot for name, slot in found.items() if slot is not None}


def address(value: object) -> tuple[int, int] | None:
    """Export may wrap a buffer anew, but keeps its memory."""
    if isinstance(value, Tensor) and type(value) in (Tensor, nn.Parameter) and value.layout == torch.strided:
        return value.data_ptr(), value.numel()
    return None


def _shown(value: Any) -> str:
    if not isinstance(value, Tensor):
        return repr(value)
    is_short = value.numel() <= 4 and not value.is_floating_point() and not value.is_complex()
    return f"{graphs.dtype_name(value)}{list(value.shape)}" + (f" = {value.tolist()}" if is_short else "")
