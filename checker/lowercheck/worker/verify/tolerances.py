"""What the reference graph says about how closely its outputs must agree."""

import re
from collections.abc import Callable
from typing import Any

import torch

from lowercheck.config.plan import Tolerance
from lowercheck.worker import graphs
from lowercheck.worker.compat.names import pytree
from lowercheck.worker.observe.snapshot import Op, Snapshot
from lowercheck.worker.verify import interpreter, noise
from lowercheck.worker.verify.compare import Judge, peak_of
from lowercheck.worker.verify.outputs import Outputs, is_update
from lowercheck.worker.verify.reference import ReferenceCall

_APPROXIMATED = re.compile(r"aten\.(a(rc)?(sin|cos|tan)[h2]?|sinh|log1p|expm1|erfinv|[cs]?elu)_?\.")
_JOINS = re.compile(r"aten\.(cat|concat|concatenate|[hv]?stack)\.")
_REARRANGES = re.compile(
    r"aten\.(view|reshape|permute|transpose|t|(un)?squeeze|(un)?flatten|contiguous|clone"
    r"|to|_to|type_as|slice|select|narrow|expand|alias|detach|dropout)(_copy)?\."
)


def judge(ref_call: ReferenceCall, expected: Outputs, tolerance: Tolerance) -> Judge:
    reference = ref_call.snapshot
    names = {op.form.name for op in reference.everything}
    return Judge(
        expected,
        tolerance,
        _precision(reference),
        steps=_steps(reference),
        peaks=_peaks_of_parts(ref_call),
        updates=frozenset(filter(is_update, expected)),
        quantized=any(map(graphs.is_quantize, names)),
        approximate=any(map(_APPROXIMATED.match, names)),
    )


def _precision(snapshot: Snapshot) -> torch.dtype:
    used = {op.form.dtypes for op in snapshot.everything if op.kind.startswith("call")}
    return next((dtype for dtype in (torch.bfloat16, torch.float16) if dtype in used), torch.float32)


def _steps(snapshot: Snapshot) -> dict[str, float]:
    """The quantisation step of each output that is dequantised, perhaps before a reshape."""
    ops = {op.key: op for op in snapshot.ops}
    labels = snapshot.labels or []
    results = [ref for ref, label in zip(snapshot.ops[-1].args[0], labels, strict=False) if label == "output"]
    steps = {}
    for index, ref in enumerate(results):
        op = ops.get(getattr(ref, "key", -1))
        while op and not graphs.is_quantize(op.form.name) and len(op.inputs) == 1 and noise.only_moves(op):
            op = ops.get(op.inputs[0])
        if op and "dequantize_per_tensor" in op.form.name and isinstance(op.args[1], float):
            steps[f"output {index}"] = op.args[1]
    return steps


def _peaks_of_parts(ref_call: ReferenceCall) -> Outputs:
    """Where an output joins tensors, such as boxes and scores, each element has the peak of its own."""
    snapshot = ref_call.snapshot
    tail, wanted = set[int](), set(snapshot.ops[-1].inputs)
    for op in reversed(snapshot.ops):
        if op.key in wanted and (_JOINS.match(op.form.name) or _REARRANGES.match(op.form.name)):
            tail.add(op.key)
            wanted.update(op.inputs)
    if not any(op.key in tail and _JOINS.match(op.form.name) for op in snapshot.ops):
        return {}
    shadows: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}  # holding the tensor keeps its id its own

    def shadow(tensor: torch.Tensor) -> torch.Tensor:
        if id(tensor) in shadows:
            return shadows[id(tensor)][1]
        return torch.full_like(tensor, peak_of(tensor), dtype=torch.float64)

    def intercept(op: Op, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        value = function(*args, **kwargs)
        if op.key in tail and value.is_floating_point():
            peaks = pytree.tree_map_only(torch.Tensor, shadow, (args, kwargs))
            shadows[id(value)] = (value, function(*peaks[0], **peaks[1]))
        return value

    try:
        outputs = ref_call.run(intercept)
    except interpreter.Unrunnable:
        return {}
    return {name: shadows[id(value)][1] for name, value in outputs.items() if id(value) in shadows}
