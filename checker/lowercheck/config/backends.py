"""The built-in targets, and the options and kinds of quantisation that each backend takes."""

from typing import NamedTuple

from lowercheck.config import forms, values
from lowercheck.config.forms import BOOLEAN, Form
from lowercheck.config.plan import Backend, Partitioner
from lowercheck.config.yaml_file import Node


class BuiltIn(NamedTuple):
    partitioner: Partitioner
    quantized: bool


TARGETS = {
    "vulkan": BuiltIn(Partitioner(backend="vulkan"), False),
    "tosa-fp": BuiltIn(Partitioner(backend="tosa", options={"spec": "TOSA-1.0+FP"}), False),
    "tosa-int": BuiltIn(Partitioner(backend="tosa", options={"spec": "TOSA-1.0+INT"}), True),
    "ethos-u55": BuiltIn(Partitioner(backend="ethos-u", options={"accelerator": "ethos-u55-128"}), True),
    "ethos-u85": BuiltIn(Partitioner(backend="ethos-u", options={"accelerator": "ethos-u85-256"}), True),
    "xnnpack": BuiltIn(Partitioner(backend="xnnpack"), False),
    "example": BuiltIn(Partitioner(backend="example"), True),
}

# For each type of weights, the activations that go with it; the first is the default.
_ARM_SCHEMES: dict[str, tuple[str, ...]] = {"int8": ("int8", "int16"), "int4": ("int8", "int16")}
SCHEMES: dict[Backend, dict[str, tuple[str, ...]]] = {
    "vulkan": {"int8": ("float", "dynamic"), "int4": ("dynamic", "float")},
    "tosa": _ARM_SCHEMES,
    "ethos-u": _ARM_SCHEMES,
    "xnnpack": {"int8": ("int8", "dynamic"), "int4": ("dynamic",)},
    "example": {"int8": ("int8",)},
    "recipe": {"int8": ("int8",)},
}

_LAYOUTS = ("WIDTH_PACKED", "HEIGHT_PACKED", "CHANNELS_PACKED")
_PACKED = ("4W4C", "4H4W", "4W", "4C", "4C1W", "CONV2D")
_ACCELERATORS = {"u55": (32, 64, 128, 256), "u65": (256, 512), "u85": (128, 256, 512, 1024, 2048)}


def _tosa_spec(spec: str, node: Node) -> str:
    """In ExecuTorch's spelling. Versions and extensions are left to the installed release to judge."""
    version, *extras = spec.split("+")
    parts = [extra.upper() if extra.upper() in ("INT", "FP") else extra.lower() for extra in extras]
    if not {"INT", "FP"} & set(parts):
        raise node.error("a TOSA spec needs the profile INT or FP, as in TOSA-1.0+INT+int16")
    return "+".join([version.upper(), *parts])


def _config_ini(path: str, node: Node) -> str:
    """Vela looks a name such as Arm/vela.ini up among its own files."""
    return path if path.startswith("Arm/") else values.existing_file(path, node)


_NAMES = forms.converted(forms.many(values.PATTERN), lambda names, _: list(names))
_OPERATORS = forms.converted(forms.many(values.OPERATOR), lambda names, _: list(names))

# No two backends share an option's name, so one `options:` can serve several targets.
OPTIONS: dict[Backend, dict[str, Form]] = {
    "vulkan": {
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
        "texture_limits": forms.converted(
            forms.exactly(3, forms.integer(1, 2**32 - 1), "three sizes, as in [2048, 2048, 2048]"),
            lambda sizes, _: list(sizes),
        ),
    },
    "tosa": {
        "spec": forms.converted(
            forms.text("a spec such as TOSA-1.0+INT+int16", r"[Tt][Oo][Ss][Aa]-[0-9.]+(\+\w+)+"), _tosa_spec
        ),
    },
    "ethos-u": {
        "accelerator": forms.choice(
            f"ethos-{family}-{macs}" for family, sizes in _ACCELERATORS.items() for macs in sizes
        ),
        "config_ini": forms.converted(values.PATH, _config_ini),
        "extra_flags": forms.converted(forms.many(forms.text("Vela's flags")), lambda flags, _: list(flags)),
        "memory_mode": forms.text("a name such as Shared_Sram", r"\S+"),
        "system_config": forms.text("a name such as Ethos_U55_High_End_Embedded", r"\S+"),
    },
    "xnnpack": {},
    "example": {},
    "recipe": {},
}
