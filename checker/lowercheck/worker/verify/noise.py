"""How far a correct program's outputs can move from rounding alone.

It is measured, and only after an apparent mismatch, by running the reference graph with its roundings
nudged. That covers integer error that grows with depth, ties in index outputs, and cancellation.
"""

import re
from collections.abc import Callable
from typing import Any

import torch

from lowercheck.worker import graphs
from lowercheck.worker.compat.names import schema_of
from lowercheck.worker.observe.snapshot import Op, Snapshot
from lowercheck.worker.verify.compare import distance, peak_of
from lowercheck.worker.verify.interpreter import Intercept
from lowercheck.worker.verify.outputs import Outputs
from lowercheck.worker.verify.reference import ReferenceCall

TRIALS = 8
_RANKS = re.compile(
    r"aten\.(arg(max|min|sort)|topk|sort|kthvalue|(max|min|median)\.dim|\w*max_pool\w*_indices|cum(max|min))"
)
ROUNDS = re.compile(r"quantized_decomposed\.quantize_per_tensor\.default")
_CANCELS = re.compile(r"aten\.(\w*(layer|group|instance)_norm|var|std)\.")
_ADDS_UP = re.compile(r"aten\.(sum|mean|\w*avg_pool\dd)\.")
# Equal terms all round the same way, so the error of a running float32 sum can grow with each.
_DRIFT, _MAX_DRIFT = torch.finfo(torch.float32).eps / 4, 5e-3
# These compute nothing, so no backend can round them differently.
_MOVES = re.compile(
    r"getitem|aten\.(view|reshape|_unsafe_view|permute|transpose|t\.|(un)?squeeze|expand|slice|select|cat|stack|split"
    r"|chunk|clone|contiguous|alias|detach|to\.|_to_copy|flatten|repeat|embedding|index|gather|where|full|zeros|ones"
    r"|arange|relu|hardtanh|clamp|abs|neg|floor|ceil|round|trunc|sign|lift_fresh|dropout|pad|constant_pad|copy|max_pool)"
)


def random_outputs(ref_call: ReferenceCall) -> set[str]:
    first = ref_call.outputs
    others = [ref_call.run(seed=seed) for seed in (1, 2) if _draws(ref_call.snapshot)]
    return {name for other in others for name in first if distance(first[name], other[name]).any()}


def trial(
    ref_call: ReferenceCall, number: int, precision: torch.dtype, pinned: dict[int, Intercept] | None = None
) -> Outputs:
    """The ops in `pinned` are left to their own intercepts."""
    generator = torch.Generator().manual_seed(number)
    epsilon = torch.finfo(precision).eps * (4 if precision == torch.float32 else 1)

    def uniform(like: torch.Tensor) -> torch.Tensor:
        return (torch.rand(like.shape, generator=generator) * 2 - 1).to(like.dtype)

    def nudged(op: Op, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = op.form.name
        if ROUNDS.match(name):
            steps = args[0] / args[1]
            between = (steps - steps.round()).abs() > 1e-3  # a value on the grid has one right answer
            nudge = between * uniform(args[0])
            if number < 2:  # halves, as an average makes them, may all go the same way
                nudge = nudge.masked_fill((steps - steps.round()).abs() > 0.499, 0.5 - number)
            args = (args[0] + nudge * args[1] / 2, *args[1:])
        elif _RANKS.match(name) and args[0].is_floating_point():
            args = (_untied(args[0], number, uniform), *args[1:])
        elif _CANCELS.match(name) and args[0].is_floating_point():
            args = (args[0] * (1 + epsilon * uniform(args[0])), *args[1:])
        value = function(*args, **kwargs)
        if graphs.is_quantize(name) and ".quantize_" in name and not ROUNDS.match(name):
            # Its scale is chosen at run time, and a backend chooses its own: any value may move a step.
            step = (uniform(value.float()) * 2 / 3).round()
            return (value + step).clamp(value.min(), value.max()).to(value.dtype)
        if isinstance(value, torch.Tensor) and value.is_floating_point() and _rounds(op):
            terms = args[0].numel() / max(value.numel(), 1) if _ADDS_UP.match(name) else 0
            return value * (1 + max(epsilon, min(terms * _DRIFT, _MAX_DRIFT)) * uniform(value))
        return value

    return ref_call.trial(number, nudged, lambda op, *call: (pinned or {}).get(op.key, nudged)(op, *call))


def _untied(
    values: torch.Tensor, number: int, uniform: Callable[[torch.Tensor], torch.Tensor]
) -> torch.Tensor:
    """The first two trials break every exact tie, one each way."""
    size = 64 * torch.finfo(values.dtype).eps * (peak_of(values) or 1e-20)
    if number >= 2:
        return values + size * uniform(values)
    ramp = sum(
        torch.linspace(0, 1, length).view([-1 if other == axis else 1 for other in range(values.dim())])
        for axis, length in enumerate(values.shape)
    )
    return (values + (1 - 2 * number) * size * ramp).to(values.dtype)


def only_moves(op: Op) -> bool:
    return bool(_MOVES.match(op.form.name))


def _rounds(op: Op) -> bool:
    schema = schema_of(op.target)
    exact = only_moves(op) or graphs.is_quantize(op.form.name)
    return schema is not None and not schema.is_mutable and not exact


def _draws(snapshot: Snapshot) -> bool:
    return any(
        torch.Tag.nondeterministic_seeded in getattr(op.target, "tags", ()) for op in snapshot.everything
    )
