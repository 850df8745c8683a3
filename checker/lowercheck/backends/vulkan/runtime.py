"""How Vulkan programs are checked."""

from types import MappingProxyType
from typing import Any

import torch
from executorch.exir.lowered_backend_module import LoweredBackendModule

from lowercheck.worker.verify.backend import Runtime


def _conv_with_clamp(*args: Any) -> torch.Tensor:
    """ExecuTorch's own fails after a ReLU, whose upper bound is the largest float64."""
    *convolution, low, high = args
    result = torch.convolution(*convolution)
    return result.double().clamp(low, high).to(result.dtype)


def _select_as_symint(tensor: torch.Tensor, axis: int, index: int) -> float:
    return tensor.select(axis, index).item()


class _Vulkan(Runtime):
    is_its_last_graph = True
    stand_ins = MappingProxyType(
        {
            "et_vk.conv_with_clamp.default": _conv_with_clamp,
            "et_vk.select_as_symint.default": _select_as_symint,
        }
    )

    def keeps_updates(self, lowered: LoweredBackendModule) -> bool:
        return any(spec.key == "alias_buffer_mutations" and any(spec.value) for spec in lowered.compile_specs)


RUNTIME = _Vulkan()
