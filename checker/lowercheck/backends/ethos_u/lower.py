"""How a model is exported for Ethos-U."""

import torch
from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner
from executorch.backends.arm.quantizer import EthosUQuantizer
from executorch.exir.lowered_backend_module import LoweredBackendModule

from lowercheck.backends.base import Options
from lowercheck.backends.tosa.lower import configured, simulated, warm
from lowercheck.config.plan import Quantize
from lowercheck.worker.compat.arm import tosa_graph
from lowercheck.worker.compat.names import edge_config
from lowercheck.worker.flow import Recipe

__all__ = ["recipe", "replay", "warm"]


def recipe(options: Options, quantize: Quantize | None) -> Recipe:
    spec = EthosUCompileSpec(options.pop("accelerator"), **options)
    made: Recipe = {
        "partitioner": [EthosUPartitioner(spec)],
        "edge_config": edge_config(check_ir_validity=False),
    }
    if quantize:
        made["quantizer"] = configured(EthosUQuantizer(spec), quantize)
    return made


def replay(delegate: LoweredBackendModule, args: list[torch.Tensor]) -> list[torch.Tensor]:
    return simulated(tosa_graph(delegate, EthosUCompileSpec), delegate, args)
