"""Ethos-U's targets, options and remedies."""

from collections.abc import Iterator

from lowercheck.backends.base import Backend, Options, Target, as_list
from lowercheck.backends.remedy import Offer, fails_to_lower, options_of
from lowercheck.backends.tosa.spec import SCHEMES, TOOLS, int64_passes
from lowercheck.config import forms, values
from lowercheck.config.plan import Pair, Partitioner
from lowercheck.config.yaml_file import Node
from lowercheck.results import Result

_ACCELERATORS = {"u55": (32, 64, 128, 256), "u65": (256, 512), "u85": (128, 256, 512, 1024, 2048)}
_LATEST = "ethos-u85-256"


def _config_ini(path: str, node: Node) -> str:
    """Vela looks a name such as Arm/vela.ini up among its own files."""
    return path if path.startswith("Arm/") else values.existing_file(path, node)


def _public(options: Options) -> Options:
    own = ["extra_flags"] if {"/", "\\"} & set(str(options.get("extra_flags"))) else []
    if not options.get("config_ini", "Arm/").startswith("Arm/"):
        own += ["config_ini", "system_config", "memory_mode"]  # the last two are names from that file
    return {name: value for name, value in options.items() if name not in own}


def _later_npu(pair: Pair, result: Result) -> Iterator[Offer]:
    accelerator = options_of(pair)["accelerator"]
    if fails_to_lower(result) and not accelerator.startswith("ethos-u85"):
        yield Offer(
            title=f"an {_LATEST}",
            settings={"options": {"accelerator": _LATEST}},
            cost=f"other hardware: the program no longer runs on an {accelerator}",
            other_hardware=True,
        )


def _target(accelerator: str) -> Target:
    return Target(Partitioner(backend="ethos-u", options={"accelerator": accelerator}), quantized=True)


BACKEND = Backend(
    backend_id="EthosUBackend",
    targets={"ethos-u55": _target("ethos-u55-128"), "ethos-u85": _target("ethos-u85-256")},
    schemes=SCHEMES,
    pace=1e9,
    options={
        "accelerator": forms.choice(
            f"ethos-{family}-{macs}" for family, sizes in _ACCELERATORS.items() for macs in sizes
        ),
        "config_ini": forms.converted(values.PATH, _config_ini),
        "direct_drive": forms.BOOLEAN,
        "extra_flags": as_list(forms.many(forms.text("Vela's flags"))),
        "max_scratch_size": values.BYTES,
        "memory_mode": forms.text("a name such as Shared_Sram", r"\S+"),
        "plan_delegate_scratch": forms.BOOLEAN,
        "system_config": forms.text("a name such as Ethos_U55_High_End_Embedded", r"\S+"),
    },
    hardware_option="accelerator",
    file_options=("config_ini",),
    public_options=_public,
    remedies=(int64_passes,),
    last_remedies=(_later_npu,),
    has_estimates=True,
    tools=TOOLS._replace(modules=(*TOOLS.modules, "ethosu.vela.vela")),
    distributions=("ethos-u-vela",),
    libraries=("ethosu",),
    hooked_module="ethosu.vela.vela",
)
