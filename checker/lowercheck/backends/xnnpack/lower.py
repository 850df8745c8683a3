"""How a model is exported for XNNPACK."""

import importlib.metadata

import torch
from executorch.backends.xnnpack.partition.graphs import bilinear_2d, sdpa
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.backends.xnnpack.utils.configs import get_transform_passes, get_xnnpack_edge_compile_config
from executorch.exir.lowered_backend_module import LoweredBackendModule

from lowercheck.backends.base import Options
from lowercheck.config.plan import Quantize
from lowercheck.worker.flow import Recipe


def warm() -> None:
    """Its passes export these patterns on first use, which takes longer than lowering a small model."""
    bilinear_2d.get_graphs()
    sdpa.get_graphs()


def recipe(options: Options, quantize: Quantize | None) -> Recipe:
    made: Recipe = {"partitioner": [XnnpackPartitioner()], "edge_config": get_xnnpack_edge_compile_config()}
    if not importlib.metadata.version("executorch").startswith("1.4."):  # whose own script leaves them out
        made["passes"] = get_transform_passes()
    if quantize:
        narrow = {"weight_qmin": -8, "weight_qmax": 7} if quantize.weights == "int4" else {}
        config = xnnpack_quantizer.get_symmetric_quantization_config(
            is_per_channel=quantize.per_channel, is_dynamic=quantize.activations == "dynamic", **narrow
        )
        made["quantizer"] = xnnpack_quantizer.XNNPACKQuantizer().set_global(config)
    return made


def replay(delegate: LoweredBackendModule, args: list[torch.Tensor]) -> list[torch.Tensor]:
    from executorch.runtime import Runtime

    program = Runtime.get().load_program(delegate.buffer())
    results = program.load_method("forward").execute([tensor.contiguous() for tensor in args])
    return [result.clone() for result in results]
