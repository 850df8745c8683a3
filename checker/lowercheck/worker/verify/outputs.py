"""What one call gives: its results, and the new values of what it updates in place."""

from typing import Any, TypeVar

import torch
from torch import Tensor

from lowercheck.worker.compat.names import pytree, writes_to
from lowercheck.worker.graphs import tensor_digest, tensors

T = TypeVar("T")
# Under "output 0", "output 1", ... and, for what it updates in place, "buffer NAME" or "updated input 0"
Outputs = dict[str, Any]
Buffers = dict[str, Tensor]  # by their names in one method
ALL_RESULTS = "the outputs"  # what differs when there are too many or too few
UNSEEN = object()  # a result that cannot be had


def is_update(name: str) -> bool:
    return not name.startswith("output")


def is_result(name: str) -> bool:
    return name == ALL_RESULTS or not is_update(name)


def position(name: str) -> int | None:
    """That of one result, as `numbered` gave it."""
    return None if is_update(name) else int(name.split()[1])


def is_buffer(name: str) -> bool:
    return name.startswith("buffer")


def numbered(values: list[Any]) -> Outputs:
    return {f"output {index}": value for index, value in enumerate(values)}


def results(outputs: Outputs) -> list[Any]:
    return list(without_updates(outputs).values())


def without_updates(outputs: Outputs) -> Outputs:
    return {name: value for name, value in outputs.items() if not is_update(name)}


def updated_inputs(values: list[Any]) -> Outputs:
    return {f"updated input {index}": value for index, value in enumerate(values)}


def buffers(outputs: Outputs) -> Buffers:
    return {name[7:]: value for name, value in outputs.items() if name.startswith("buffer ")}


def copied(values: T) -> T:
    return pytree.tree_map_only(Tensor, lambda tensor: tensor.detach().clone(), values)


def written(copies: Any) -> list[Tensor]:
    """The tensors that have been written to since `copied` made them."""
    return [tensor for tensor in tensors(copies) if writes_to(tensor)]


def same(first: Tensor, second: Tensor) -> bool:
    alike = (first.shape, first.dtype) == (second.shape, second.dtype)
    return alike and (first.layout != torch.strided or tensor_digest(first) == tensor_digest(second))
