"""Looking for inputs that take each side of a model's branches."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from lowercheck.worker.observe.snapshot import Op
from lowercheck.worker.verify.interpreter import Unrunnable
from lowercheck.worker.verify.reference import ReferenceCall

Side = tuple[int, bool]  # a branch's op, and its predicate
MAX_TRIES, MAX_PATHS = 48, 8

_FLOATS: dict[str, Callable[[Tensor], Tensor]] = {
    "negated": torch.neg,
    "made positive": torch.abs,
    "made negative": lambda tensor: -tensor.abs(),
    "scaled by 0.3": lambda tensor: tensor * 0.3,
    "scaled by 0.01": lambda tensor: tensor * 0.01,
    "raised by 1": lambda tensor: tensor + 1,
    "lowered by 1": lambda tensor: tensor - 1,
    "made positive and scaled by 10": lambda tensor: tensor.abs() * 10,
    "made negative and scaled by 10": lambda tensor: tensor.abs() * -10,
    "made positive and scaled by 1000": lambda tensor: tensor.abs() * 1000,
    "set to 0": torch.zeros_like,
}
_INTEGERS: dict[str, Callable[[Tensor], Tensor]] = {
    "set to 0": torch.zeros_like,
    "set to 1": torch.ones_like,
    "raised by 1": lambda tensor: tensor + 1,
    "raised by 100": lambda tensor: tensor + 100,
}
_BOOLEANS = {"inverted": torch.logical_not, "set to false": torch.zeros_like, "set to true": torch.ones_like}


def is_branch(op: Op) -> bool:
    return op.form.name == "cond"


def path_of(ref_call: ReferenceCall) -> frozenset[Side]:
    sides: set[Side] = set()

    def note(op: Op, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if is_branch(op):
            sides.add((op.key, bool(args[0])))
        return function(*args, **kwargs)

    try:
        ref_call.run(note)
    except Unrunnable:
        return frozenset()
    return frozenset(sides)


def variations(inputs: list[Any]) -> Iterator[tuple[str, list[Any]]]:
    """The example inputs with one of them changed, the gentlest changes first, each with its words."""

    def of(index: int, tensor: Tensor) -> Iterator[tuple[str, list[Any]]]:
        is_float = tensor.is_floating_point()
        for words, change in (
            _FLOATS if is_float else _BOOLEANS if tensor.dtype == torch.bool else _INTEGERS
        ).items():
            yield f"example input {index} {words}", [*inputs[:index], change(tensor), *inputs[index + 1 :]]

    each = [of(index, value) for index, value in enumerate(inputs) if isinstance(value, Tensor)]
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*each)))
