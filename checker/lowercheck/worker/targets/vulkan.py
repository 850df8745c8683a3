"""Phone GPUs, through Vulkan."""

import inspect
from typing import Any

from executorch.backends.vulkan import vulkan_preprocess
from executorch.backends.vulkan.partitioner import vulkan_partitioner
from executorch.backends.vulkan.serialization.vulkan_graph_schema import VkMemoryLayout, VkStorageType

from lowercheck.config.plan import Quantize
from lowercheck.errors import SetupError
from lowercheck.worker.compat.vulkan import build_pattern_graphs
from lowercheck.worker.context import Context
from lowercheck.worker.operators import edge_operator
from lowercheck.worker.targets.base import Recipe

_CONVERTERS = {
    "storage_type_override": VkStorageType.__getitem__,
    "memory_layout_override": VkMemoryLayout.__getitem__,
    "texture_limits": tuple,
    "operator_blocklist": lambda names: list(map(edge_operator, names)),
    "operator_allowlist": lambda names: list(map(edge_operator, names)),
}


def warm() -> None:
    build_pattern_graphs()


def recipe(context: Context, options: dict[str, Any], quantize: Quantize | None) -> Recipe:
    options = {
        name: _CONVERTERS[name](value) if name in _CONVERTERS else value for name, value in options.items()
    }
    lists = {name: options.pop(name) for name in list(options) if name.endswith(("_blocklist", "_allowlist"))}
    source = inspect.getsource(vulkan_partitioner) + inspect.getsource(vulkan_preprocess) if options else ""
    if unknown := [name for name in options if f'"{name}"' not in source]:
        raise SetupError(
            f"the installed ExecuTorch would ignore the Vulkan option {unknown[0]}: remove it, or upgrade"
        )
    made = Recipe([vulkan_partitioner.VulkanPartitioner(options or None, **lists)])
    if quantize:
        from executorch.backends.vulkan.quantizer import vulkan_quantizer

        config = vulkan_quantizer.get_symmetric_quantization_config(
            is_dynamic=quantize.activations == "dynamic",
            weight_bits=int(quantize.weights.removeprefix("int")),
        )
        made.quantizer = vulkan_quantizer.VulkanQuantizer().set_global(config)
    return made
