"""The Vulkan drivers of a Linux machine."""

import ctypes
import json
import os
import re
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SOFTWARE_DRIVER = ("libvulkan1", "mesa-vulkan-drivers")  # Debian's and Ubuntu's packages
HOW_TO_INSTALL = f"Mesa's needs no GPU: apt-get install {' '.join(SOFTWARE_DRIVER)}"

_LOADERS = {"darwin": "libvulkan.dylib", "win32": "vulkan-1.dll"}
_PREFERRED = (2, 1, 3, 0, 4)  # of `VkPhysicalDeviceType`: discrete, integrated, virtual, other, CPU
_MAPPED = Path("/proc/self/maps")
# Where the loader looks, with the defaults.
_FOLDERS = {
    "XDG_CONFIG_HOME": "~/.config",
    "XDG_CONFIG_DIRS": "/etc/xdg",
    "XDG_DATA_HOME": "~/.local/share",
    "XDG_DATA_DIRS": "/usr/local/share:/usr/share",
}


def manifests() -> list[Path]:
    """One file for each driver that the loader would try."""
    places = _paths(os.environ.get("VK_DRIVER_FILES") or os.environ.get("VK_ICD_FILENAMES", ""))
    if not places:
        roots = [root for name, usual in _FOLDERS.items() for root in _paths(os.environ.get(name) or usual)]
        places = [root / "vulkan/icd.d" for root in (*roots, Path("/etc"))]
        places += _paths(os.environ.get("VK_ADD_DRIVER_FILES", ""))
    return [
        file
        for place in places
        for file in (sorted(place.glob("*.json")) if place.is_dir() else [place])
        if file.is_file()
    ]


@contextmanager
def noted() -> Iterator[None]:
    """Around the start of Vulkan. The cache cannot see the loader read files, so Python looks at them too."""
    before = _libraries()
    yield
    for library in _libraries() - before:  # a manifest may leave it to the system to find one
        with suppress(OSError):
            library.stat()
    for manifest in manifests():
        with suppress(OSError, ValueError, LookupError, TypeError):
            (manifest.parent / json.loads(manifest.read_bytes())["ICD"]["library_path"]).stat()


def device_name() -> str:
    """That of the device which ExecuTorch chooses, and does not tell."""
    try:
        devices = _devices()
    except OSError:  # the runtime may have a loader of its own
        devices = []
    index = os.environ.get("ETVK_DEVICE_INDEX", "")
    devices = (devices[int(index) :][:1] if index.isdecimal() else []) or devices
    return min(devices, key=lambda device: _PREFERRED.index(device[0]), default=(0, "a Vulkan device"))[1]


def _devices() -> list[tuple[int, str]]:
    """The type and the name of each."""
    loader = ctypes.CDLL(_LOADERS.get(sys.platform, "libvulkan.so.1"))
    instance, count, handles = ctypes.c_void_p(), ctypes.c_uint32(64), (ctypes.c_void_p * 64)()
    if loader.vkCreateInstance(struct.pack("I60x", 1), None, ctypes.byref(instance)):  # asking for nothing
        return []
    is_listed = loader.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles) >= 0
    found, properties = [], ctypes.create_string_buffer(1024)
    for handle in handles[: count.value * is_listed]:
        loader.vkGetPhysicalDeviceProperties(ctypes.c_void_p(handle), properties)
        kind, name = struct.unpack_from("16xI256s", properties)
        found.append((kind, name.partition(b"\0")[0].decode(errors="replace")))
    loader.vkDestroyInstance(instance, None)
    return found


def _libraries() -> set[Path]:
    with suppress(OSError):
        return set(map(Path, re.findall(r"(?m) (/.*\.so[.\d]*)$", os.fsdecode(_MAPPED.read_bytes()))))
    return set()


def _paths(listed: str) -> list[Path]:
    return [Path(entry).expanduser() for entry in listed.split(os.pathsep) if entry]
