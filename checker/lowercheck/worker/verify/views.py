"""Altered copies of a graph, for a further look where the graph itself cannot settle the matter."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any

import torch

from lowercheck.worker import graphs
from lowercheck.worker.observe.snapshot import Op, Snapshot
from lowercheck.worker.verify.interpreter import Unrunnable

View = Callable[[Snapshot], Snapshot]

_PER_TENSOR = re.compile(r"quantized_decomposed\.(de)?quantize_per_tensor\.")


def completed(snapshot: Snapshot) -> Snapshot:
    """With stand-ins for the Vulkan operators whose own definitions do not run."""

    def altered(op: Op) -> Op:
        if op.kind == "branch":
            return dataclasses.replace(op, target=completed(op.target))
        return dataclasses.replace(op, target=_STAND_INS.get(op.form.name, op.target))

    return Snapshot(list(map(altered, snapshot.ops)), snapshot.labels)


def unrounded(snapshot: Snapshot) -> Snapshot:
    """Its activations are scaled and clamped, but not rounded. Two such graphs agree closely at any depth."""
    ops, fixed = [], set[int]()
    for op in completed(snapshot).ops:
        name = op.form.name
        if op.kind == "branch":
            op.target = unrounded(op.target)
        elif op.kind == "input":  # a partition's integers now arrive as floats
            op.form = op.form._replace(dtypes=None)
        elif fixed.issuperset(op.inputs) or "_like." in name:
            fixed.add(op.key)
        elif _PER_TENSOR.match(name):
            op.target = _unscale if ".dequantize" in name else _scale
            op.form = op.form._replace(name=f"unrounded {name}")
        elif graphs.is_quantize(name) and "choose_qparams" not in name:
            op.target = _refuse
        ops.append(op)
    return Snapshot(ops, snapshot.labels)


def with_buffers(snapshot: Snapshot, other: Snapshot, names: set[str]) -> Snapshot:
    """Starting from the values that `other` has for the buffers in `names`."""
    values: dict[str | None, Any] = {op.source: op.target for op in other.ops if op.source in names}
    ops = [dataclasses.replace(op, target=values.get(op.source, op.target)) for op in snapshot.ops]
    return Snapshot(ops, snapshot.labels)


def _scale(value: Any, scale: Any, zero: Any, low: Any, high: Any, *_: Any, **__: Any) -> Any:
    return (value / scale + zero).clamp(low, high).to(value.dtype)


def _unscale(value: Any, scale: Any, zero: Any, *_: Any, **__: Any) -> Any:
    return ((value - zero) * scale).to(value.dtype) if value.is_floating_point() else _refuse()


def _refuse(*_: Any, **__: Any) -> Any:
    raise Unrunnable("its rounding cannot be turned off")


def _conv_with_clamp(*args: Any) -> Any:
    """ExecuTorch's own fails after a ReLU, whose upper bound is the largest float64."""
    *convolution, low, high = args
    result = torch.convolution(*convolution)
    return result.double().clamp(low, high).to(result.dtype)


_STAND_INS = {
    "et_vk.conv_with_clamp.default": _conv_with_clamp,
    "et_vk.select_as_symint.default": lambda tensor, axis, index: tensor.select(axis, index).item(),
}
