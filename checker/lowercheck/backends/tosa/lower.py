"""How a model is exported for TOSA, and what the other Arm backends share with it."""

import contextlib
import importlib
import inspect
from collections.abc import Iterable

import torch
from executorch.backends.arm import quantizer as arm
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
from executorch.exir.lowered_backend_module import LoweredBackendModule

from lowercheck.backends.base import Options
from lowercheck.config.plan import Quantize
from lowercheck.errors import SetupError
from lowercheck.worker.compat.arm import LATE_IMPORTS
from lowercheck.worker.compat.names import edge_config
from lowercheck.worker.flow import Recipe
from lowercheck.worker.load.models import RegistrationError


def warm() -> None:
    for name in LATE_IMPORTS:
        importlib.import_module(name)
    with contextlib.suppress(ImportError):  # without it, a pair's evidence is lower
        importlib.import_module("lowercheck.backends.tosa.schema")


def check_known(names: Iterable[str], spec_class: type) -> None:
    for name in names:
        if name not in inspect.signature(spec_class).parameters:
            raise SetupError(f"the installed ExecuTorch lacks the option {name}: remove it, or upgrade")


def recipe(options: Options, quantize: Quantize | None) -> Recipe:
    spec = TosaCompileSpec(options["spec"])
    made: Recipe = {
        "partitioner": [TOSAPartitioner(spec)],
        "edge_config": edge_config(check_ir_validity=False),
    }
    if quantize:
        made["quantizer"] = configured(arm.TOSAQuantizer(spec), quantize)
    return made


def configured(quantizer: arm.TOSAQuantizer, quantize: Quantize) -> arm.TOSAQuantizer:
    for needed in {quantize.weights, quantize.activations} - {"int8"}:
        if not quantizer.tosa_spec.support_extension(needed):
            raise RegistrationError(
                f"{quantizer.tosa_spec} has no {needed}: add +{needed} to the spec, or quantise to int8"
            )
    wide = quantize.activations == "int16"
    make = arm.get_symmetric_a16w8_quantization_config if wide else arm.get_symmetric_quantization_config
    narrow = {"weight_qmin": -7, "weight_qmax": 7} if quantize.weights == "int4" else {}
    quantizer.set_global(make(is_per_channel=quantize.per_channel, **narrow))
    return quantizer


def replay(delegate: LoweredBackendModule, args: list[torch.Tensor]) -> list[torch.Tensor]:
    return simulated(delegate.processed_bytes, delegate, args)


def simulated(graph: bytes, delegate: LoweredBackendModule, args: list[torch.Tensor]) -> list[torch.Tensor]:
    import tosa_reference_model

    arrays = [tensor.detach().contiguous().numpy() for tensor in args]
    results, status = tosa_reference_model.run(graph, arrays, initialize_variable_tensor_from_numpy=True)
    assert status == tosa_reference_model.GraphStatus.TOSA_VALID, status
    wanted = [node.meta["val"] for node in delegate.original_module.graph.output_node().args[0]]
    return [
        torch.tensor(got).to(like.dtype).reshape(like.shape)
        for got, like in zip(results, wanted, strict=False)
    ]
