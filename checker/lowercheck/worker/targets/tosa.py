"""Arm's TOSA profiles."""

import importlib
from typing import Any

import tosa_serializer  # noqa: F401  (ExecuTorch would miss it only in mid-lowering)
from executorch.backends.arm import quantizer as arm
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
from executorch.exir import EdgeCompileConfig

from lowercheck.config.plan import Quantize
from lowercheck.worker.context import Context
from lowercheck.worker.targets.base import Recipe


def warm() -> None:
    for name in ("_passes", "operators"):
        importlib.import_module(f"executorch.backends.arm.{name}")


def recipe(context: Context, options: dict[str, Any], quantize: Quantize | None) -> Recipe:
    spec = TosaCompileSpec(options["spec"])
    return arm_recipe(TOSAPartitioner(spec), arm.TOSAQuantizer(spec) if quantize else None, quantize)


def arm_recipe(partitioner: Any, quantizer: Any, quantize: Quantize | None) -> Recipe:
    if quantize:
        wide = quantize.activations == "int16"
        make = arm.get_symmetric_a16w8_quantization_config if wide else arm.get_symmetric_quantization_config
        narrow = {"weight_qmin": -7, "weight_qmax": 7} if quantize.weights == "int4" else {}
        quantizer.set_global(make(is_per_channel=quantize.per_channel, **narrow))
    return Recipe([partitioner], quantizer, EdgeCompileConfig(_check_ir_validity=False))
