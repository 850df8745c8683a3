"""A VGF delegate runs on Arm's emulation layers over any Vulkan driver. Without them it is simulated."""

import ctypes
import functools
import importlib.util
import os
import sys
from pathlib import Path

from executorch.exir.lowered_backend_module import LoweredBackendModule

from lowercheck.backends.tosa.runtime import Tosa
from lowercheck.backends.vulkan.drivers import HOW_TO_INSTALL, noted
from lowercheck.worker.compat import runtime
from lowercheck.worker.load.backend_code import how_to_install

_LAYERS = ("Graph", "Tensor")  # the first calls on the second


class _Vgf(Tosa):
    may_need_hardware = False  # `device` has seen the driver start

    def device(self, backend_id: str) -> str | None:
        return None if self.lacks(backend_id) else "Arm's emulation layers for Vulkan"

    def lacks(self, backend_id: str) -> str | None:
        return (missing := _start(backend_id)) and f"VGF was simulated, not run: {missing}"

    def last_step(self, backend_id: str) -> str:
        return "VGF conversion"

    def keeps_updates(self, lowered: LoweredBackendModule) -> bool:
        return any(spec.key == "mutable_buffer_pairs" for spec in lowered.compile_specs)


RUNTIME = _Vgf()


@functools.cache
def _start(backend_id: str) -> str | None:
    """Says what is missing. Only for a pair's own process, since Vulkan's threads do not survive a fork."""
    if sys.platform != "linux":
        return "lowercheck sets up its emulation layers only on Linux"
    if not runtime.is_registered(backend_id):
        return "this build of ExecuTorch has no runtime for it. Upgrade ExecuTorch"
    if not _enable_layers():
        return f"its emulation layers are missing. {how_to_install('vgf')}"
    with noted():
        is_available = runtime.is_available(backend_id)
    return None if is_available else f"no Vulkan driver here can run it. {HOW_TO_INSTALL}"


def _enable_layers() -> bool:
    package = importlib.util.find_spec("emulation_layer")
    folder = Path(package.origin).parent if package and package.origin else None
    files = [
        [
            next(folder.rglob(pattern), None) if folder else None
            for pattern in (f"libVkLayer_{name}.so", f"VkLayer_{name}.json")
        ]
        for name in _LAYERS
    ]
    if not all(map(all, files)):
        return False
    for library, _ in files:
        ctypes.CDLL(str(library))  # its manifest gives no folder, and LD_LIBRARY_PATH has been read by now
    # Older loaders stack layers in the order in which they find them, so each file is named.
    search = "VK_LAYER_PATH" if os.environ.get("VK_LAYER_PATH") else "VK_ADD_LAYER_PATH"
    _put_first(search, [str(manifest) for _, manifest in files])
    _put_first("VK_INSTANCE_LAYERS", [f"VK_LAYER_ML_{name}_Emulation" for name in _LAYERS])
    return True


def _put_first(variable: str, entries: list[str]) -> None:
    given = filter(None, os.environ.get(variable, "").split(os.pathsep))
    os.environ[variable] = os.pathsep.join(dict.fromkeys([*entries, *given]))
