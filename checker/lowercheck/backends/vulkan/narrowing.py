"""What a delegate loses by holding its tensors in fewer bits than the model does."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch

from lowercheck.backends.vulkan import replaying
from lowercheck.backends.vulkan.serialized import Call, Serialized, Stored
from lowercheck.results import Fault
from lowercheck.worker import graphs
from lowercheck.worker.observe.snapshot import Snapshot
from lowercheck.worker.verify import interpreter, outputs
from lowercheck.worker.verify.compare import LOW_MASK, distance, peak_of

LARGE = 0.02  # of a tensor's peak
_FEW = 0.01  # of its elements: so many may lie near a threshold, and fall on its other side


def loss(serialized: Serialized, snapshot: Snapshot, inputs: list[Any]) -> Fault | None:
    """Each operator computes in the model's dtype, and its arguments and results are rounded."""

    def run(is_narrow: bool, see: Callable[[Call, Any], None] = lambda call, result: None) -> list[Any]:
        def step(call: Call, function: Callable[[dict[str, Any]], Any], given: dict[str, Any]) -> Any:
            result = function(call.mapped(_held, given) if is_narrow else given)
            result = call.mapped(_held, {"out": result})["out"] if is_narrow else result
            see(call, result)
            return result

        intercept = replaying.intercept(serialized, snapshot, step)
        return outputs.results(interpreter.run(snapshot, inputs, intercept))

    exact: dict[int, Any] = {}
    begins: list[Fault] = []

    def compare(call: Call, result: Any) -> None:
        if not begins and _is_spoilt(exact[id(call)], result):
            begins.append(_fault(call, exact[id(call)], result))

    try:
        expected = run(False)
    except interpreter.Unrunnable:
        return None
    with contextlib.suppress(interpreter.Unrunnable):  # as when a narrowed index is out of range
        if not _is_spoilt(expected, run(True)):
            return None
    run(False, lambda call, result: exact.update({id(call): outputs.copied(result)}))
    with contextlib.suppress(interpreter.Unrunnable):
        run(True, compare)
    return begins[0] if begins else None


def _held(stored: Any, value: Any) -> Any:
    if not isinstance(stored, Stored) or not stored.is_narrowed or not isinstance(value, torch.Tensor):
        return value
    dtype = getattr(torch, stored.dtype)
    if stored.is_constant and dtype.is_floating_point:  # as the serialiser does
        value = value.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max)
    return value.to(dtype).to(value.dtype)


def _errors(exact: torch.Tensor, narrow: torch.Tensor) -> torch.Tensor:
    errors = distance(exact, narrow)
    if not exact.is_floating_point():
        return errors
    # A mask may become lower still.
    return errors.masked_fill((exact < LOW_MASK) & (narrow < LOW_MASK) & _is_a_mask(exact), 0)


def _is_a_mask(tensor: torch.Tensor) -> bool:
    """Its low values stand far apart from the rest."""
    low = tensor < LOW_MASK
    return bool(low.any()) and bool(100 * tensor.masked_fill(low, 0).abs().max() < -tensor[low].max())


def _is_spoilt(expected: Any, given: Any) -> bool:
    for exact, narrow in zip(graphs.tensors(expected), graphs.tensors(given), strict=True):
        if exact.shape != narrow.shape:
            return True
        errors = _errors(exact, narrow)
        has_wrapped = errors >= 2**31 if not exact.is_floating_point() else errors.isinf()
        if has_wrapped.any() or (errors > LARGE * peak_of(exact)).sum() > _FEW * errors.numel():
            return True
    return False


def _fault(call: Call, expected: Any, given: Any) -> Fault:
    narrowed = [one.dtype for one in call.tensors if one.is_narrowed]
    dtype = min(narrowed, key=lambda name: name != "float16", default="float16")
    exact, narrow = graphs.tensors(expected)[0], graphs.tensors(given)[0]
    peak, error = peak_of(exact), float(_errors(exact, narrow).max()) if exact.shape == narrow.shape else 0
    limit = (torch.iinfo if dtype == "int32" else torch.finfo)(getattr(torch, dtype)).max
    if peak > limit:
        reason = f"its result reaches {peak:.3g}, and {dtype} ends at {limit:.5g}"
    elif error == float("inf"):
        reason = f"in {dtype}, its result has NaN or infinity"
    else:
        reason = f"in {dtype}, its result is off by {error:.3g}, where its peak is {peak:.3g}"
    option = "`force_fp16` off" if dtype == "float16" else "`downcast_64_bit` off"
    return Fault(
        kind="narrowing",
        title=f"`{call.operator}` does not survive {dtype}, in which the GPU holds it",
        reason=f"{reason}\nIt is serialised as {call}.",
        advice=f"Scale the values, keep the operator on the CPU with `operator_blocklist`, or turn {option}.",
        **call.where.fields(),
    )
