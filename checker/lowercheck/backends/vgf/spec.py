"""VGF's targets, options and remedies."""

from collections.abc import Iterator

from lowercheck.backends.base import Backend, Options, Target, as_list
from lowercheck.backends.remedy import Offer, fails_to_lower, options_of
from lowercheck.backends.tosa.spec import SCHEMES, SPEC, TOOLS, extended, int64_passes, needs_quantization
from lowercheck.backends.vulkan.drivers import SOFTWARE_DRIVER
from lowercheck.config import forms
from lowercheck.config.plan import Pair, Partitioner, Quantize
from lowercheck.results import Result


def _usual_spec(options: Options, quantize: Quantize | None) -> Options:
    return {"vgf_spec": extended("TOSA-1.0+INT", quantize) if quantize else "TOSA-1.0+FP"}


def _both_profiles(pair: Pair, result: Result) -> Iterator[Offer]:
    version, *parts = options_of(pair)["vgf_spec"].split("+")
    if fails_to_lower(result) and not {"INT", "FP"} <= set(parts):
        spec = "+".join([version, *dict.fromkeys(["INT", "FP", *parts])])
        yield Offer(
            title=spec,
            settings={"options": {"vgf_spec": spec}, "quantize": bool(pair.pipeline.quantize)},
            cost="other hardware: it must implement both the integer and the float profile",
            other_hardware=True,
        )


BACKEND = Backend(
    backend_id="VgfBackend",
    # Configs from before these were built in use their names for recipes.
    targets={
        "vgf": Target(Partitioner(backend="vgf"), is_reserved=False),
        "vgf-int": Target(Partitioner(backend="vgf"), quantized=True, is_reserved=False),
    },
    schemes=SCHEMES,
    pace=1e9,
    needs_quantization=lambda options: needs_quantization(options.get("vgf_spec", "")),
    options={
        "alias_buffer_mutations": forms.BOOLEAN,
        "compiler_flags": as_list(forms.many(forms.text("the converter's flags"))),
        "vgf_spec": SPEC,
    },
    implied_options=_usual_spec,
    hardware_option="vgf_spec",
    public_options=lambda options: {
        name: value for name, value in options.items() if not {"/", "\\"} & set(str(value))
    },
    remedies=(int64_passes,),
    last_remedies=(_both_profiles,),
    tools=TOOLS._replace(
        extra="vgf",
        packages=("tosa-tools", "ai-ml-sdk-model-converter", "ai-ml-emulation-layer-for-vulkan"),
        modules=(*TOOLS.modules, "model_converter"),
        system_packages=SOFTWARE_DRIVER,
    ),
)
