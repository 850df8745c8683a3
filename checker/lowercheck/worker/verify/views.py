"""Altered copies of a graph, for a further look where the graph itself cannot settle the matter."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor

from lowercheck.worker import graphs
from lowercheck.worker.observe.snapshot import Op, Snapshot
from lowercheck.worker.verify.interpreter import Unrunnable

View = Callable[[Snapshot], Snapshot]

_PER_TENSOR = re.compile(r"quantized_decomposed\.(de)?quantize_per_tensor\.")


def with_stand_ins(snapshot: Snapshot, stand_ins: Mapping[str, Callable[..., Any]]) -> Snapshot:
    def altered(op: Op) -> Op:
        if op.kind == "branch":
            return dataclasses.replace(op, target=with_stand_ins(op.target, stand_ins))
        return dataclasses.replace(op, target=stand_ins.get(op.form.name, op.target))

    return Snapshot(list(map(altered, snapshot.ops)), snapshot.labels)


def unrounded(snapshot: Snapshot) -> Snapshot:
    """Its activations are scaled and clamped, but not rounded. Two such graphs agree closely at any depth."""
    ops, fixed = [], set[int]()
    for op in map(dataclasses.replace, snapshot.ops):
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


def _scale(value: Tensor, scale: float, zero: int, low: int, high: int, *_: Any, **__: Any) -> Tensor:
    return (value / scale + zero).clamp(low, high).to(value.dtype)


def _unscale(value: Tensor, scale: float, zero: int, *_: Any, **__: Any) -> Tensor:
    return ((value - zero) * scale).to(value.dtype) if value.is_floating_point() else _refuse()


def _refuse(*_: Any, **__: Any) -> Any:
    raise Unrunnable("its rounding cannot be turned off")
