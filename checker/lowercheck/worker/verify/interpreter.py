"""Running a snapshot on the CPU."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from lowercheck.worker import crashes, graphs
from lowercheck.worker.observe.snapshot import Op, Ref, Snapshot
from lowercheck.worker.verify.eager import Outputs, copied, updated_inputs, written

# Stands between an op and its call: (op, function, args, kwargs) -> value.
Intercept = Callable[[Op, Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]


class Unrunnable(Exception):
    """A graph that has no meaning on the CPU. That says nothing about whether it is right."""


def run(
    snapshot: Snapshot, inputs: list[Any], intercept: Intercept | None = None, seed: int | None = 0
) -> Outputs:
    if seed is not None:
        torch.manual_seed(seed)
    if snapshot.is_folded:
        raise Unrunnable("its quantisation has been folded into its operators")
    # TOSA's operators have only fake definitions, which return uninitialised tensors.
    if name := next((op.form.name for op in snapshot.everything if op.form.name.startswith("tosa.")), None):
        raise Unrunnable(f"{name} has no definition on the CPU")
    writes = any(graphs.mutates(op.target) for op in snapshot.everything)
    state = {
        op.key: (op.source, op.target.detach().clone())
        for op in snapshot.ops
        if writes and op.kind == "constant" and type(op.target) is torch.Tensor
    }
    inputs = copied(inputs)
    values = _evaluate(snapshot, {key: tensor for key, (_, tensor) in state.items()}, intercept, *inputs)
    values = list(values) if isinstance(values, list | tuple) else [values]
    labels = (
        snapshot.labels
        if snapshot.labels and len(snapshot.labels) == len(values)
        else ["output"] * len(values)
    )
    returned = [value for label, value in zip(labels, values, strict=True) if label == "output"]
    outputs = {f"output {index}": value for index, value in enumerate(returned)}
    outputs |= {f"buffer {name}": tensor for name, tensor in state.values() if tensor._version}
    updates = [value for label, value in zip(labels, values, strict=True) if label == "input"]
    outputs |= updated_inputs(updates or written(inputs))
    return outputs | {
        label: value for label, value in zip(labels, values, strict=True) if label.startswith("buffer")
    }


def _evaluate(snapshot: Snapshot, state: dict[int, Any], intercept: Intercept | None, *inputs: Any) -> Any:
    placeholders = [op for op in snapshot.ops if op.kind == "input"]
    if len(placeholders) != len(inputs):
        raise Unrunnable("its inputs are no longer the model's")
    values = dict(state)
    for op, value in zip(placeholders, inputs, strict=True):
        if isinstance(value, torch.Tensor) and op.form.shapes is not None and not _fits(op, value):
            raise Unrunnable("its inputs have been given another shape or dtype")
        values[op.key] = value
    last_user = {key: op for op in snapshot.ops for key in op.inputs}

    def resolved(value: Any) -> Any:
        if isinstance(value, Ref):
            return values[value.key]
        if isinstance(value, list | tuple):
            return type(value)(map(resolved, value))
        return {name: resolved(item) for name, item in value.items()} if isinstance(value, dict) else value

    for op in snapshot.ops:
        if op.kind == "constant":
            values.setdefault(op.key, op.target)
        elif op.kind == "branch":
            values[op.key] = functools.partial(_evaluate, op.target, {}, intercept)
        elif op.kind != "input":
            try:
                args, kwargs = resolved(op.args), resolved(op.kwargs)
                if op.kind == "output":
                    return args[0]
                values[op.key] = (
                    intercept(op, _function(op), args, kwargs)
                    if intercept
                    else _function(op)(*args, **kwargs)
                )
            except Unrunnable:
                raise
            except Exception as error:
                crashes.raise_if_out_of_memory(error)
                reason = str(error).strip().partition("\n")[0][:200]
                raise Unrunnable(
                    f"{op.form.name} cannot run on the CPU ({type(error).__name__}: {reason})"
                ) from error
            for key in op.inputs:
                if last_user[key] is op:
                    values.pop(key, None)
    raise Unrunnable("it has no output")


def _fits(op: Op, value: Any) -> bool:
    sizes = op.form.shapes
    return (
        op.form.dtypes in (value.dtype, None)
        and len(sizes) == value.dim()
        and all(
            size == actual for size, actual in zip(sizes, value.shape, strict=True) if isinstance(size, int)
        )
    )


def _function(op: Op) -> Callable[..., Any]:
    if op.kind == "call_method":
        return lambda self, *args, **kwargs: getattr(self, op.target)(*args, **kwargs)
    if graphs.is_quantize(op.form.name):  # their kernels read memory as if it were contiguous
        return lambda first, *args, **kwargs: op.target(first.contiguous(), *args, **kwargs)
    function: Callable[..., Any] = op.target
    return function
