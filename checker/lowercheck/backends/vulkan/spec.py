"""Vulkan's target, options and remedies."""

from collections.abc import Iterator

from lowercheck.backends.base import Backend, Target, as_list
from lowercheck.backends.remedy import Offer, operators_in_crash, options_of, troubles
from lowercheck.config import forms, values
from lowercheck.config.forms import BOOLEAN
from lowercheck.config.plan import Pair, Partitioner
from lowercheck.results import Result

_LAYOUTS = ("WIDTH_PACKED", "HEIGHT_PACKED", "CHANNELS_PACKED")
_PACKED = ("4W4C", "4H4W", "4W", "4C", "4C1W", "CONV2D")
_NAMES = as_list(forms.many(values.PATTERN))
_OPERATORS = as_list(forms.many(values.OPERATOR))
_OPTIONS = {
    "alias_buffer_mutations": BOOLEAN,
    "buffer_limit": forms.integer(1),
    "downcast_64_bit": BOOLEAN,
    "external_constants_max_data_bytes": values.BYTES,
    "force_fp16": BOOLEAN,
    "memory_layout_override": forms.choice(
        [
            *(f"TENSOR_{layout}" for layout in _LAYOUTS),
            *(f"PACKED_INT8_{packing}" for packing in _PACKED),
            "DEFAULT_LAYOUT",
        ],
        {layout: f"TENSOR_{layout}" for layout in _LAYOUTS},
    ),
    "nn_module_allowlist": _NAMES,
    "nn_module_blocklist": _NAMES,
    "operator_allowlist": _OPERATORS,
    "operator_blocklist": _OPERATORS,
    "require_dynamic_shapes": BOOLEAN,
    "skip_bool_tensors": BOOLEAN,
    "skip_fusion_patterns": _NAMES,
    "skip_memory_planning": BOOLEAN,
    "skip_tag_memory_metadata": BOOLEAN,
    "small_texture_limits": BOOLEAN,
    "storage_type_override": forms.choice(["BUFFER", "TEXTURE_3D", "TEXTURE_2D", "DEFAULT_STORAGE"]),
    "texture_limits": as_list(
        forms.exactly(3, forms.integer(1, 2**32 - 1), "three sizes, as in [2048, 2048, 2048]")
    ),
}
# Each option's default, and what it costs to go back to it.
_RESTRICTIONS = {
    "downcast_64_bit": (True, "the GPU computes 64-bit tensors in 32 bits"),
    "skip_bool_tensors": (False, "the GPU must support 8-bit storage"),
    "small_texture_limits": (False, "the GPU must support large textures"),
}


def _other_options(pair: Pair, result: Result) -> Iterator[Offer]:
    """Lifting a restriction, or keeping from the delegate what it cannot take."""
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


BACKEND = Backend(
    backend_id="VulkanBackend",
    targets={"vulkan": Target(Partitioner(backend="vulkan"), is_default=True)},
    schemes={"int8": ("float", "dynamic"), "int4": ("dynamic", "float")},
    per_tensor=False,
    options=_OPTIONS,
    dynamic_options={"require_dynamic_shapes": True},
    public_options=lambda options: {
        name: options[name] for name in options if not name.startswith("nn_module_")
    },
    remedies=(_other_options,),
    layout=lambda meta: getattr(meta.get("spec"), "etvk_node_repr", None),
    native_variables=("VK_", "ETVK_"),
    hooked_module="executorch.backends.vulkan",
)
