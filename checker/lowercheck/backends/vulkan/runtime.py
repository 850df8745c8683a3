"""How Vulkan programs are checked."""

import functools
import re
from collections.abc import Iterator, Sequence
from types import MappingProxyType
from typing import Any

import torch
from executorch.exir.lowered_backend_module import LoweredBackendModule

from lowercheck.backends.vulkan import drivers, foresight, narrowing
from lowercheck.worker.compat import runtime
from lowercheck.worker.observe.observations import Delegate
from lowercheck.worker.verify import views
from lowercheck.worker.verify.backend import Foreseen, Runtime

_APPROXIMATIONS = 3e-3  # every GELU is the tanh form, and a driver's sine may be off by 2^-11
# The runtime throws a `ShaderNotSupportedError`, of which the bindings pass on only the text.
_UNSUPPORTED = re.compile("Missing support for extension or physical device feature: (.+)")


def _conv_with_clamp(*args: Any) -> torch.Tensor:
    """ExecuTorch's own fails after a ReLU, whose upper bound is the largest float64."""
    *convolution, low, high = args
    result = torch.convolution(*convolution)
    return result.double().clamp(low, high).to(result.dtype)


def _select_as_symint(tensor: torch.Tensor, axis: int, index: int) -> float:
    return tensor.select(axis, index).item()


def _linear_qcs4w(x: torch.Tensor, packed: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """Each weight is packed with 8 added. The shader takes it off again, and ExecuTorch's own does not."""
    weights = torch.stack((packed >> 4, packed & 0xF), -1).flatten(1)[:, : x.shape[-1]]
    return x @ ((weights.to(x.dtype) - 8) * scales.to(x.dtype)[:, None]).T


class _Vulkan(Runtime):
    serializes_graph_as_is = True
    may_need_hardware = False  # `device` has seen the driver start
    stand_ins = MappingProxyType(
        {
            "et_vk.conv_with_clamp.default": _conv_with_clamp,
            "et_vk.linear_qcs4w.default": _linear_qcs4w,
            "et_vk.select_as_symint.default": _select_as_symint,
        }
    )

    def device(self, backend_id: str) -> str | None:
        return _start(backend_id)

    def lacks(self, backend_id: str) -> str | None:
        if runtime.is_registered(backend_id) and not _start(backend_id):
            return f"Vulkan's runtime is here, but no driver that it can use. {drivers.HOW_TO_INSTALL}"
        return None

    def device_lacks(self, abort: runtime.Aborted, *, is_loading: bool) -> str | None:
        found = _UNSUPPORTED.search(str(abort))
        return found and f"was not run: {_start('VulkanBackend')} lacks {found[1]}, which the program needs"

    def leeway(self, lowered: LoweredBackendModule) -> float:
        return narrowing.LARGE if _is_on(lowered, "force_fp16") else _APPROXIMATIONS

    def last_step(self, backend_id: str) -> str:
        return "Vulkan's runtime"

    def keeps_updates(self, lowered: LoweredBackendModule) -> bool:
        return _is_on(lowered, "alias_buffer_mutations")

    def foresee(
        self, lowered: LoweredBackendModule, delegate: Delegate | None, calls: Sequence[list[Any]]
    ) -> Iterator[Foreseen]:
        if not delegate or not delegate.serialized:
            raise LookupError("lowercheck did not see how this Vulkan delegate was serialised")
        last = views.with_stand_ins(delegate.track.revisions[-1].snapshot, self.stand_ins)
        return foresight.foresee(delegate.serialized, lowered.original_module, last, calls)


RUNTIME = _Vulkan()


@functools.cache
def _start(backend_id: str) -> str | None:
    """The device's name. Only for a pair's own process, since Vulkan's threads do not survive a fork."""
    if not runtime.is_registered(backend_id):
        return None
    with drivers.noted():
        return drivers.device_name() if runtime.is_available(backend_id) else None


def _is_on(lowered: LoweredBackendModule, option: str) -> bool:
    return any(spec.key == option and any(spec.value) for spec in lowered.compile_specs)
