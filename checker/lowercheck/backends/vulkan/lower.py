"""How a model is exported for Vulkan."""

import contextlib
import copy
import inspect
from typing import Any
from unittest import mock

import torch
from executorch.backends.vulkan import vulkan_preprocess
from executorch.backends.vulkan.partitioner import vulkan_partitioner
from executorch.backends.vulkan.serialization.vulkan_graph_schema import VkMemoryLayout, VkStorageType
from executorch.exir.lowered_backend_module import LoweredBackendModule
from torch.export import ExportedProgram

from lowercheck.backends.base import Options
from lowercheck.backends.vulkan.hooks import build_pattern_graphs
from lowercheck.config.plan import Quantize
from lowercheck.errors import SetupError
from lowercheck.worker.compat.names import exir_ops
from lowercheck.worker.flow import Recipe, operators
from lowercheck.worker.shrink.replay import run

_CONVERTERS: dict[str, Any] = {
    "storage_type_override": VkStorageType.__getitem__,
    "memory_layout_override": VkMemoryLayout.__getitem__,
    "texture_limits": tuple,
    "operator_blocklist": lambda names: operators(names, exir_ops.edge),
    "operator_allowlist": lambda names: operators(names, exir_ops.edge),
}
warm = build_pattern_graphs


def check(options: Options) -> None:
    source = inspect.getsource(vulkan_partitioner) + inspect.getsource(vulkan_preprocess) if options else ""
    for name in options:
        if not name.endswith("list") and f'"{name}"' not in source:
            raise SetupError(
                f"the installed ExecuTorch would ignore the Vulkan option {name}: remove it, or upgrade"
            )


def recipe(options: Options, quantize: Quantize | None) -> Recipe:
    options = {
        name: _CONVERTERS[name](value) if name in _CONVERTERS else value for name, value in options.items()
    }
    lists = {name: options.pop(name) for name in list(options) if name.endswith("list")}
    made: Recipe = {"partitioner": [vulkan_partitioner.VulkanPartitioner(options or None, **lists)]}
    if quantize:
        from executorch.backends.vulkan.quantizer import vulkan_quantizer

        config = vulkan_quantizer.get_symmetric_quantization_config(
            is_dynamic=quantize.activations == "dynamic",
            weight_bits=int(quantize.weights.removeprefix("int")),
        )
        made["quantizer"] = vulkan_quantizer.VulkanQuantizer().set_global(config)
    return made


def replay(delegate: LoweredBackendModule, args: list[torch.Tensor]) -> list[torch.Tensor]:
    """With no runtime at hand: the backend's graph, after the last pass that leaves it runnable."""
    results, apply_passes = [run(delegate.original_module, args)], vulkan_preprocess.apply_passes

    def apply_and_run(program: ExportedProgram, passes: list[Any]) -> ExportedProgram:
        for one in passes:
            program = apply_passes(program, [one])
            with contextlib.suppress(Exception):
                results.append(run(program, args))
        return program

    with mock.patch.object(vulkan_preprocess, "apply_passes", apply_and_run):
        vulkan_preprocess.VulkanBackend.preprocess(
            copy.deepcopy(delegate.original_module), delegate.compile_specs
        )
    return results[-1]
