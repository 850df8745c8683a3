"""Vulkan's compile options: lifting a restriction, or keeping from the delegate what it cannot take."""

from collections.abc import Iterator

from lowercheck.config.plan import Pair
from lowercheck.explain.remedies.base import Offer, backend_of, operators_in_crash, options_of, troubles
from lowercheck.results import Result

# Each option's default, and what it costs to go back to it.
_RESTRICTIONS = {
    "downcast_64_bit": (True, "the GPU computes 64-bit tensors in 32 bits"),
    "skip_bool_tensors": (False, "the GPU must support 8-bit storage"),
    "require_dynamic_shapes": (False, "operators that cannot be resized go to the GPU too"),
    "small_texture_limits": (False, "the GPU must support large textures"),
}


def offers(pair: Pair, result: Result) -> Iterator[Offer]:
    if backend_of(pair) != "vulkan":
        return
    options = options_of(pair)
    for name, (default, cost) in _RESTRICTIONS.items():
        if options.get(name, default) != default:
            yield _option(name, default, cost)
    if options.get("force_fp16") and result.numerics.status == "mismatch":
        yield _option("force_fp16", False, "float tensors take twice the GPU's memory")

    # The verifier speaks before the backend has read its options.
    error = result.error
    crash = error is not None and error.stage == "lower" and error.type != "SpecViolationError"
    refused = [refusal.op for refusal in result.refused]
    if "skip_bool_tensors" not in options and (crash or any("bool" in one.tensors for one in result.refused)):
        yield _option("skip_bool_tensors", True, "operators on bool tensors stay on the CPU")
    if crash and "storage_type_override" not in options:
        yield _option("storage_type_override", "buffer", "buffers are often slower than textures")

    blocked = options.get("operator_blocklist", [])
    suspects = [*refused, *(operators_in_crash(result) if crash else [])]
    if new := [op for op in dict.fromkeys(suspects) if op not in blocked]:
        yield Offer(
            title=f"keeping {', '.join(new)} off the GPU",
            settings={"options": {"operator_blocklist": [*blocked, *new]}},
            cost="every such call runs on the CPU",
        )
    if freed := [op for op in blocked if any(one.op == op for one in troubles(result)) and op not in refused]:
        yield Offer(
            title=f"letting {', '.join(freed)} onto the GPU",
            settings={"options": {"operator_blocklist": [op for op in blocked if op not in freed]}},
            cost="whatever made you block it comes back",
        )


def _option(name: str, value: bool | str, cost: str) -> Offer:
    return Offer(title=f"{name}: {str(value).lower()}", settings={"options": {name: value}}, cost=cost)
