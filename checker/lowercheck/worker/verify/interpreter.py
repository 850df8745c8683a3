"""Running a snapshot on the CPU."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from lowercheck.backends import BACKENDS
from lowercheck.worker import crashes, graphs
from lowercheck.worker.compat.names import schema_of
from lowercheck.worker.compat.runtime import Aborted
from lowercheck.worker.observe.snapshot import Op, Ref, Snapshot
from lowercheck.worker.verify.outputs import (
    Buffers,
    Outputs,
    copied,
    is_buffer,
    numbered,
    same,
    updated_inputs,
    written,
)

_SHAPE_ONLY = tuple(each.shape_only_prefix for each in BACKENDS.values() if each.shape_only_prefix)
# Stands between an op and its call: (op, function, args, kwargs) -> value.
Intercept = Callable[[Op, Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]


class Unrunnable(Exception):
    """A graph that has no meaning on the CPU. That says nothing about whether it is right."""


def run(
    snapshot: Snapshot,
    inputs: list[Any],
    intercept: Intercept | None = None,
    seed: int | None = 0,
    state: Buffers | None = None,
) -> Outputs:
    """`state` has values for buffers, in place of the graph's own."""
    if seed is not None:
        torch.manual_seed(seed)
    if snapshot.is_folded:
        raise Unrunnable("its quantisation has been folded into its operators")
    if name := next(
        (op.form.name for op in snapshot.everything if op.form.name.startswith(_SHAPE_ONLY)), None
    ):
        raise Unrunnable(f"{name} has no definition on the CPU")
    start = {op.key: state[op.source] for op in snapshot.ops if state and op.source in state}
    copies = {op: copied(start.get(op.key, op.target)) for op in writable(snapshot)}
    inputs = copied(inputs)
    values = _evaluate(snapshot, start | {op.key: copy for op, copy in copies.items()}, intercept, *inputs)
    values = list(values) if isinstance(values, list | tuple) else [values]
    labels = snapshot.labels or []
    labelled = list(
        zip(labels if len(labels) == len(values) else ["output"] * len(values), values, strict=True)
    )
    outputs = numbered([value for label, value in labelled if label == "output"])
    for op, copy in copies.items():
        if written(copy) or not same(copy, start.get(op.key, op.target)):  # a custom operator counts no write
            outputs[f"buffer {op.source}"] = copy
    updates = [value for label, value in labelled if label == "input"]
    outputs |= updated_inputs(updates or written(inputs))
    return outputs | {label: value for label, value in labelled if is_buffer(label)}


def writable(snapshot: Snapshot) -> list[Op]:
    """The constants that the graph may write to, directly or through a view."""
    reached: set[int] = set()
    in_branches = any(graphs.mutates(op.target) for op in snapshot.everything[len(snapshot.ops) :])
    for op in reversed(snapshot.ops):
        is_opaque = op.kind.startswith("call") and schema_of(op.target) is None
        is_view = op.key in reached and (is_opaque or graphs.aliases(op.target))
        if graphs.mutates(op.target) or is_view or (is_opaque and in_branches):
            reached.update(op.inputs)
    constants = (op for op in snapshot.ops if op.kind == "constant" and op.key in reached)
    return [op for op in constants if isinstance(op.target, torch.Tensor)]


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
            with on_the_cpu(op.form.name):
                args, kwargs = resolved(op.args), resolved(op.kwargs)
                if op.kind == "output":
                    return args[0]
                function = callable_of(op.form.name, op.target)
                values[op.key] = (
                    intercept(op, function, args, kwargs) if intercept else function(*args, **kwargs)
                )
            for key in op.inputs:
                if last_user[key] is op:
                    values.pop(key, None)
    raise Unrunnable("it has no output")


def _fits(op: Op, value: torch.Tensor) -> bool:
    sizes = op.form.shapes
    return (
        op.form.dtypes in (value.dtype, None)
        and len(sizes) == value.dim()
        and all(
            size == actual for size, actual in zip(sizes, value.shape, strict=True) if isinstance(size, int)
        )
    )


@contextlib.contextmanager
def on_the_cpu(name: str) -> Iterator[None]:
    try:
        yield
    except (Unrunnable, Aborted):
        raise
    except Exception as error:
        crashes.raise_if_out_of_memory(error)
        raise Unrunnable(f"{name} cannot run on the CPU ({crashes.brief(error)})") from error


def callable_of(name: str, target: Callable[..., Any] | str) -> Callable[..., Any]:
    if isinstance(target, str):
        return lambda self, *args, **kwargs: getattr(self, target)(*args, **kwargs)
    if graphs.is_quantize(name):  # their kernels read memory as if it were contiguous
        return lambda first, *args, **kwargs: target(first.contiguous(), *args, **kwargs)
    return target
