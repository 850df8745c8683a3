"""TOSA's targets, options and remedies, and what the other Arm backends share with it."""

from collections.abc import Iterator
from typing import Any

from lowercheck.backends.base import Backend, Target, Tools
from lowercheck.backends.remedy import Offer, clues, fails_to_lower, is_symbolic, options_of, troubles
from lowercheck.config import forms
from lowercheck.config.plan import Pair, Partitioner, Quantize
from lowercheck.config.yaml_file import Node
from lowercheck.results import Result

SCHEMES = dict.fromkeys(("int8", "int4"), ("int8", "int16"))
TOOLS = Tools(
    extra="ethos-u",
    modules=("tosa_serializer",),
    extra_python=(3, 13),
    packages=("tosa-tools", "ethos-u-vela"),
    newest_python=(3, 14),
)
_INT64_PASSES = [
    f"executorch.backends.arm._passes:{name}"
    for name in (
        "ConvertInt64ConstOpsToInt32Pass",
        "ConvertInt64OutputOpsToInt32Pass",
        "InsertInt32CastsAfterInt64PlaceholdersPass",
    )
]


def _tosa_spec(spec: str, node: Node) -> str:
    """In ExecuTorch's spelling. Versions and extensions are left to the installed release to judge."""
    version, *extras = spec.split("+")
    parts = [extra.upper() if extra.upper() in ("INT", "FP") else extra.lower() for extra in extras]
    if not {"INT", "FP"} & set(parts):
        raise node.error("a TOSA spec needs the profile INT or FP, as in TOSA-1.0+INT+int16")
    return "+".join([version.upper(), *parts])


def needs_quantization(spec: str) -> bool | None:
    profiles = {"INT", "FP"} & set(spec.split("+"))
    return profiles == {"INT"} if len(profiles) == 1 else None


def extended(spec: str, quantize: Quantize | None) -> str:
    """With the extensions that the quantised types need, each of which is named after its type."""
    types = (quantize.activations, quantize.weights) if quantize and "+INT" in spec else ()
    return "+".join([spec, *(name for name in types if name in ("int16", "int4"))])


def int64_passes(pair: Pair, result: Result) -> Iterator[Offer]:
    """Arm's own passes that narrow int64. Its pipeline runs them only as part of quantisation."""
    missing = [name for name in _INT64_PASSES if name not in pair.pipeline.passes]
    if missing and not pair.pipeline.quantize and "int64" in clues(result):
        yield Offer(
            title="Arm's int64 passes",
            settings={"passes": missing},
            cost="integers become int32 with no check for overflow, and an int64 output may become int32",
        )


def _other_profiles(pair: Pair, result: Result) -> Iterator[Offer]:
    if not fails_to_lower(result):
        return
    version, *parts = options_of(pair)["spec"].split("+")
    if not {"INT", "FP"} <= set(parts):
        yield _profile(pair, version, ["INT", "FP", *parts])
    if any("bfloat16" in one.tensors for one in troubles(result)) and "bf16" not in parts:
        yield _profile(pair, version, [*parts, "bf16"])
    if is_symbolic(result) and "shape" not in parts:
        yield _profile(pair, max(version, "TOSA-1.1"), [*parts, "shape"])


def _profile(pair: Pair, version: str, parts: list[str]) -> Offer:
    spec = "+".join([version, *dict.fromkeys(parts)])
    settings: dict[str, Any] = {"options": {"spec": spec}}
    if pair.target != ("tosa-int" if pair.pipeline.quantize else "tosa-fp"):
        settings["quantize"] = bool(pair.pipeline.quantize)  # with both profiles, the base would decide
    return Offer(
        title=spec,
        settings=settings,
        cost=f"other hardware: it must implement {spec}, not just {options_of(pair)['spec']}",
        other_hardware=True,
    )


SPEC = forms.converted(
    forms.text("a spec such as TOSA-1.0+INT+int16", r"[Tt][Oo][Ss][Aa]-[0-9.]+(\+\w+)+"), _tosa_spec
)
BACKEND = Backend(
    backend_id="TOSABackend",
    targets={
        "tosa-fp": Target(Partitioner(backend="tosa", options={"spec": "TOSA-1.0+FP"}), is_default=True),
        "tosa-int": Target(Partitioner(backend="tosa", options={"spec": "TOSA-1.0+INT"}), quantized=True),
    },
    schemes=SCHEMES,
    pace=1e9,
    needs_quantization=lambda options: needs_quantization(options["spec"]),
    options={"spec": SPEC},
    implied_options=lambda options, quantize: {"spec": extended(options["spec"], quantize)},
    hardware_option="spec",
    remedies=(int64_passes,),
    last_remedies=(_other_profiles,),
    layout=lambda meta: meta.get("tosa_dim_order"),
    is_folded=lambda meta: bool(meta.get("input_qparams") or meta.get("output_qparams")),
    shape_only_prefix="tosa.",
    tools=TOOLS,
    distributions=("tosa-tools",),
    hooked_module="executorch.backends.arm.tosa.backend",
)
