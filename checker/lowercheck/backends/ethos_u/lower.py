"""How a model is exported for Ethos-U: to the same bytes as by Arm's aot_arm_compiler."""

import inspect

import torch
from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner
from executorch.backends.arm.quantizer import EthosUQuantizer
from executorch.backends.cortex_m.passes.replace_quant_nodes_pass import ReplaceQuantNodesPass
from executorch.exir import ExecutorchBackendConfig
from executorch.exir.lowered_backend_module import LoweredBackendModule

from lowercheck.backends.base import Options
from lowercheck.backends.tosa.lower import check_known, configured, simulated, warm
from lowercheck.config.plan import Quantize
from lowercheck.worker.compat.arm import settle_pipeline, tosa_graph
from lowercheck.worker.compat.names import edge_config
from lowercheck.worker.flow import Recipe

__all__ = ["check", "recipe", "replay", "warm"]

# Arm's reference board for the Ethos-U55, the Corstone-300, and the scratch memory that it has.
_CORSTONE_300 = {
    "config_ini": "Arm/vela.ini",
    "memory_mode": "Shared_Sram",
    "system_config": "Ethos_U55_High_End_Embedded",
}
_CORSTONE_300_SCRATCH = 2 * 2**20


def check(options: Options) -> None:
    check_known(options.keys() - {"accelerator", "direct_drive"}, EthosUCompileSpec)


def recipe(options: Options, quantize: Quantize | None) -> Recipe:
    accelerator, direct_drive = options.pop("accelerator"), options.pop("direct_drive", False)
    flags = ["--verbose-operators", "--verbose-cycle-estimate"]  # the program holds its flags
    flags += ["--separate-io-regions", "--cop-format=COP2"] if direct_drive else []
    if (
        accelerator.startswith("ethos-u55")
        and all(options.get(name, usual) == usual for name, usual in _CORSTONE_300.items())
        and "max_scratch_size" in inspect.signature(EthosUCompileSpec).parameters
    ):
        options.setdefault("max_scratch_size", _CORSTONE_300_SCRATCH)
    spec = EthosUCompileSpec(accelerator, extra_flags=[*flags, *options.pop("extra_flags", ())], **options)
    if quantize:
        settle_pipeline(spec)
    made: Recipe = {
        "partitioner": [EthosUPartitioner(spec)],
        "edge_config": edge_config(check_ir_validity=False),
        "emit_config": ExecutorchBackendConfig(
            passes=[] if direct_drive else [ReplaceQuantNodesPass()], extract_delegate_segments=False
        ),
    }
    if quantize:
        made["quantizer"] = configured(EthosUQuantizer(spec), quantize)
    return made


def replay(delegate: LoweredBackendModule, args: list[torch.Tensor]) -> list[torch.Tensor]:
    return simulated(tosa_graph(delegate, EthosUCompileSpec), delegate, args)
