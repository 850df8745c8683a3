"""Comparing an int8 program with its reference one layer at a time.

Rounding that differs by a step in one layer grows with depth, until it can hide a real error. So the
reference runs again, and after each layer carries on from the values that the lowered program had there.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from lowercheck.worker import graphs, locations
from lowercheck.worker.observe.snapshot import Op
from lowercheck.worker.verify import noise
from lowercheck.worker.verify.compare import Difference, Judge
from lowercheck.worker.verify.outputs import Outputs
from lowercheck.worker.verify.reference import ReferenceCall

_ROUNDING = 1  # steps by which a right layer may differ, given the same inputs
_ALIKE = 0.25  # of a tensor's spread: no further off overall, another tensor can be the same one gone wrong
_CANDIDATES = 4
_MIN_VALUES = 16  # fewer could be alike by chance
_MAX_RANK = 5


def compare(
    strict: Judge, ref_call: ReferenceCall, inner: Sequence[Tensor], actual: Outputs
) -> tuple[Difference | None, str | None]:
    """What is left when rounding explains every layer, or else the first layer that it does not, in words."""
    layers = Layers(inner)
    near = replace(strict, expected=layers.splice(ref_call, only_rounding=True).outputs)
    if near.agrees(actual):
        return near.worst(actual), None
    far = layers.splice(ref_call, only_rounding=False)
    stray = _first_stray(ref_call, far, strict.allowed_steps)
    return None, stray if replace(strict, expected=far.outputs).agrees(actual) else None


@dataclass
class SplicedRun:
    outputs: Outputs = field(default_factory=dict)
    taken: dict[int, Tensor] = field(default_factory=dict)  # the lowered program's values, by quantise op
    far: dict[int, Tensor] = field(default_factory=dict)  # the reference's own, where those differ by more


class Layers:
    """The int8 tensors inside a lowered program. Their names and layouts are lost, so values find them."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self._by_size = defaultdict(list)
        for tensor in tensors:
            self._by_size[tensor.numel()].append(tensor)
        self._ranks = {size: torch.stack(list(map(_ranks, same))) for size, same in self._by_size.items()}

    def splice(self, ref_call: ReferenceCall, *, only_rounding: bool) -> SplicedRun:
        spliced = SplicedRun()

        def intercept(op: Op, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
            own = function(*args, **kwargs)
            if not noise.ROUNDS.match(op.form.name) or own.dtype != torch.int8:
                return own
            theirs = self._counterpart(own)
            if theirs is None:
                return own
            if _steps(own, theirs) > _ROUNDING:
                if only_rounding or own.numel() < _MIN_VALUES or not _alike(own, theirs):
                    return own
                spliced.far[op.key] = own
            spliced.taken[op.key] = theirs
            return theirs

        spliced.outputs = ref_call.run(intercept)
        return spliced

    def _counterpart(self, own: Tensor) -> Tensor | None:
        if own.numel() not in self._ranks:
            return None
        apart = (self._ranks[own.numel()] - _ranks(own)).abs().sum(1)
        nearest = [self._by_size[own.numel()][index] for index in apart.argsort(stable=True)[:_CANDIDATES]]
        sample = torch.randint(own.numel(), (512,), generator=torch.Generator().manual_seed(0))

        def sampled(layout: tuple[Tensor, list[int]]) -> int:
            theirs, order = layout
            return int((own.permute(order).take(sample).int() - theirs.take(sample)).square().sum())

        theirs, order = min((layout for tensor in nearest for layout in _layouts(own, tensor)), key=sampled)
        found = torch.empty_like(own)
        found.permute(order).copy_(theirs.reshape(own.permute(order).shape))
        return found


def _first_stray(ref_call: ReferenceCall, spliced: SplicedRun, steps: float) -> str | None:
    """A backend may merge layers, so each is also allowed twice what the skipped roundings move it."""
    moved = dict.fromkeys(spliced.far, 0)

    def pinned(op: Op, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if op.key in moved:
            moved[op.key] = max(moved[op.key], _steps(function(*args, **kwargs), spliced.far[op.key]))
        return spliced.taken[op.key]

    for number in range(noise.TRIALS if moved else 0):
        noise.trial(ref_call, number, torch.float32, dict.fromkeys(spliced.taken, pinned))
    ops = {op.key: op for op in ref_call.snapshot.everything}
    for key, own in spliced.far.items():
        off, allowed = _steps(own, spliced.taken[key]), steps + 2 * moved[key]
        if off > allowed:
            op = ops[ops[key].inputs[0]]
            while noise.only_moves(op) and len(op.inputs) == 1 and _computes(ops[op.inputs[0]]):
                op = ops[op.inputs[0]]  # a ReLU is rounded together with the layer before it
            module = locations.innermost_module(op.modules)
            return (
                f"it begins at {op.form.name}{f' in module {module}' if module else ''}, "
                f"which is {off} quantisation steps off where {allowed:g} are allowed"
            )
    return None


def _computes(op: Op) -> bool:
    return op.kind == "call_function" and not graphs.is_quantize(op.form.name)


def _layouts(own: Tensor, theirs: Tensor) -> Iterator[tuple[Tensor, list[int]]]:
    """Ways to lay the two out alike: one of them is transposed, and the other reshaped."""
    for order in _orders(theirs):
        yield theirs.permute(order), list(range(own.dim()))
    for order in _orders(own):
        yield theirs, order


def _orders(tensor: Tensor) -> Iterator[list[int]]:
    single = [axis for axis, size in enumerate(tensor.shape) if size == 1]
    others = [axis for axis, size in enumerate(tensor.shape) if size != 1]
    for order in itertools.permutations(others) if len(others) <= _MAX_RANK else [tuple(others)]:
        yield [*single, *order]


def _ranks(tensor: Tensor) -> Tensor:
    """How many values lie below each level, which no layout changes."""
    return torch.bincount(tensor.flatten().view(torch.uint8) ^ 0x80, minlength=256).cumsum(0)


def _steps(first: Tensor, second: Tensor) -> int:
    return int((first.short() - second).abs().max())


def _alike(own: Tensor, theirs: Tensor) -> bool:
    return bool((own.float() - theirs).square().mean().sqrt() <= _ALIKE * own.float().std())
