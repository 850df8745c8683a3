"""The Vulkan drivers of a Linux machine."""

import json
import os
from contextlib import suppress
from pathlib import Path

SOFTWARE_DRIVER = ("libvulkan1", "mesa-vulkan-drivers")  # Debian's and Ubuntu's packages
HOW_TO_INSTALL = f"Mesa's needs no GPU: apt-get install {' '.join(SOFTWARE_DRIVER)}"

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


def note_drivers() -> None:
    """The cache cannot see the loader read these files, so they are read from Python too."""
    for manifest in manifests():
        with suppress(OSError, ValueError, LookupError, TypeError):
            (manifest.parent / json.loads(manifest.read_bytes())["ICD"]["library_path"]).stat()


def _paths(listed: str) -> list[Path]:
    return [Path(entry).expanduser() for entry in listed.split(os.pathsep) if entry]
