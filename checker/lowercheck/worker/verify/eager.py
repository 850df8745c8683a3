"""What the model itself computes on its example inputs."""

import traceback
from typing import TYPE_CHECKING, Any

import torch
from torch.utils import _pytree as pytree

from lowercheck.worker import crashes
from lowercheck.worker.graphs import tensor_digest, tensors

if TYPE_CHECKING:
    from lowercheck.worker.load.models import Method

# Under "output 0", "output 1", ... and, for what it updates in place, "buffer NAME" or "updated input 0"
Outputs = dict[str, Any]
UNSEEN = object()  # the value of a buffer that a delegate updates and does not show


def is_update(name: str) -> bool:
    return not name.startswith("output")


def copied(values: Any) -> Any:
    return pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), values)


def updated_inputs(values: list[Any]) -> Outputs:
    return {f"updated input {index}": value for index, value in enumerate(values)}


def written(copies: Any) -> list[Any]:
    """The tensors that have been written to since `copied` made them."""
    return [tensor for tensor in tensors(copies) if tensor._version]


def _same(first: Any, second: Any) -> bool:
    alike = (first.shape, first.dtype) == (second.shape, second.dtype)
    return alike and tensor_digest(first) == tensor_digest(second)


def eager_outputs(method: "Method", program: Any) -> Outputs | None:
    """The model's state is put back afterwards, since the exported program shares it."""
    model = method.model
    buffers = dict(model.named_buffers())
    state = [*buffers.values(), *tensors(dict(program.constants))]
    saved = [(tensor, tensor._version, tensor.clone()) for tensor in state]
    args, kwargs = copied((method.args, method.kwargs))
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            returned = copied(pytree.tree_leaves(model(*args, **kwargs)))
        outputs = {f"output {index}": value for index, value in enumerate(returned)}
        before = {id(tensor): value for tensor, _, value in saved}
        for name, now in model.named_buffers():
            if name in buffers and not _same(now, before[id(buffers[name])]):
                outputs[f"buffer {name}"] = now.clone()
        if not all(map(_same, tensors((args, kwargs)), tensors((method.args, method.kwargs)))):
            outputs |= updated_inputs(written((args, kwargs)))
        return (
            None
            if any(isinstance(value, torch._subclasses.FakeTensor) for value in outputs.values())
            else outputs
        )
    except Exception as error:  # the exported program stands in for it
        crashes.raise_if_out_of_memory(error)
        traceback.print_exc()
        return None
    finally:
        for tensor, version, value in saved:
            if tensor._version != version:
                tensor.detach().copy_(value)
        for name, tensor in buffers.items():
            owner, _, attribute = name.rpartition(".")
            model.get_submodule(owner)._buffers[attribute] = tensor
