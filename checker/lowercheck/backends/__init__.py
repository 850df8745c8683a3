"""All that is particular to one backend, a folder each. docs/backends.md says what a folder holds."""

import importlib
import importlib.util
from types import ModuleType

from lowercheck.backends.base import Backend, Target

_FOLDERS = (
    "vulkan",
    "tosa",
    "ethos_u",
    "vgf",
    "xnnpack",
    "example",
    "recipe",
)

BACKENDS: dict[str, Backend] = {
    folder.replace("_", "-"): importlib.import_module(f"{__name__}.{folder}.spec").BACKEND
    for folder in _FOLDERS
}
TARGETS: dict[str, Target] = {
    name: target for backend in BACKENDS.values() for name, target in backend.targets.items()
}


def module_of(backend: str, name: str) -> ModuleType | None:
    """The module `name` in a backend's folder, if it has one. All but `spec` import torch."""
    path = f"{__name__}.{backend.replace('-', '_')}.{name}"
    return importlib.import_module(path) if importlib.util.find_spec(path) else None


def name_of(backend_id: str) -> str | None:
    """The backend of a delegate, from an id such as "VulkanBackend"."""
    return next((name for name, backend in BACKENDS.items() if backend.backend_id == backend_id), None)
