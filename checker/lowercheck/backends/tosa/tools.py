"""The files that tosa-tools installs among the packages, not on the PATH."""

from pathlib import Path

from lowercheck.ownership import SITE

_FOLDERS = ("tosa_tools/bin", "bin")  # from 2026.11, and before


def find_tool(name: str) -> str | None:
    paths = (Path(site, folder, name) for site in SITE for folder in _FOLDERS)
    return next((str(path) for path in paths if path.is_file()), None)
