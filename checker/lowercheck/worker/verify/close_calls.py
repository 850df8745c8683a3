"""Which elements of an output hang on a close call: a comparison, a rounding or an order that noise can tip.

Random trials tip only some of many close calls. These runs tip every one, first one way and then the other.
"""

import re
from collections.abc import Callable
from typing import Any

import torch

from lowercheck.worker import graphs
from lowercheck.worker.observe.snapshot import Op
from lowercheck.worker.verify import noise
from lowercheck.worker.verify.compare import distance
from lowercheck.worker.verify.outputs import Outputs
from lowercheck.worker.verify.reference import ReferenceCall

_THRESHOLDS = re.compile(r"aten\.([gl][te]|floor|ceil|round|trunc|sign|signbit|bucketize)\.")
_ORDERS = re.compile(r"aten\.(arg(max|min|sort)|topk|sort|(max|min)\.dim)")
_TRIALS = 3


def tipped_both_ways(ref_call: ReferenceCall, precision: torch.dtype) -> list[Outputs]:
    """The outputs with every close call tipped each way. Empty for a graph that makes no such calls."""
    dtypes = {op.key: op.form.dtypes for op in ref_call.snapshot.everything}
    calls = [
        op.key
        for op in ref_call.snapshot.everything
        if _THRESHOLDS.match(op.form.name) or _ORDERS.match(op.form.name)
        if op.inputs and getattr(dtypes.get(op.inputs[0]), "is_floating_point", False)
    ]
    plain: dict[int, list[Any]] = {}
    reach: dict[int, float] = {}  # how far noise moves each call's operands

    def measure(op: Op, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if op.key in calls and _is_float(args[0]):
            operands = list(filter(_is_float, args[:2]))
            for now, first in zip(operands, plain.setdefault(op.key, operands), strict=True):
                if now.shape == first.shape and now.numel():
                    moved = distance(first, now).nan_to_num(posinf=0)
                    reach[op.key] = max(reach.get(op.key, 0), float(moved.max()))
        return function(*args, **kwargs)

    def tip(direction: int) -> Outputs:
        def intercept(op: Op, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
            if reach.get(op.key):
                signs = _alternating(op, args, kwargs) if _ORDERS.match(op.form.name) else 1
                args = ((args[0] + 2 * reach[op.key] * direction * signs).to(args[0].dtype), *args[1:])
            return function(*args, **kwargs)

        return ref_call.run(intercept)

    if not calls:
        return []
    ref_call.run(measure)
    for number in range(_TRIALS):
        noise.trial(ref_call, number, precision, dict.fromkeys(calls, measure))
    return [tip(1), tip(-1)]


def _alternating(op: Op, args: Any, kwargs: Any) -> torch.Tensor:
    """Plus and minus one by rank, so that neighbours in the order move past each other."""
    given = {each.name: each.default_value for each in graphs.declared_arguments(op.target)}
    axis = (given | dict(zip(given, args, strict=False)) | kwargs)["dim"]
    values = args[0].flatten() if axis is None else args[0]
    descending = "min" not in op.form.name
    ranks = values.argsort(dim=axis or 0, descending=descending, stable=True).argsort(dim=axis or 0)
    return (1 - 2 * (ranks % 2)).view_as(args[0])


def _is_float(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point()
