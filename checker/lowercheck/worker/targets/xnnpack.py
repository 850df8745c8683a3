"""CPUs, through XNNPACK."""

from typing import Any

from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.backends.xnnpack.utils.configs import get_xnnpack_edge_compile_config

from lowercheck.config.plan import Quantize
from lowercheck.worker.context import Context
from lowercheck.worker.targets.base import Recipe


def warm() -> None:
    """The imports are all that it needs."""


def recipe(context: Context, options: dict[str, Any], quantize: Quantize | None) -> Recipe:
    made = Recipe([XnnpackPartitioner(**options)], edge_config=get_xnnpack_edge_compile_config())
    if quantize:
        narrow = {"weight_qmin": -8, "weight_qmax": 7} if quantize.weights == "int4" else {}
        config = xnnpack_quantizer.get_symmetric_quantization_config(
            is_per_channel=quantize.per_channel, is_dynamic=quantize.activations == "dynamic", **narrow
        )
        made.quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_global(config)
    return made
