"""Recognising a file that is a Git LFS pointer, where a model expects its content."""

from pathlib import Path

from lowercheck.cache.dependencies import ABSENT
from lowercheck.jobs import Layer


def is_pointer(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(23) == b"version https://git-lfs"


def pointers_in(layer: Layer) -> list[str]:
    names = [key[5:] for key, value in layer.items() if key.startswith("file:") and value != ABSENT]
    return [name for name in names if Path(name).is_file() and is_pointer(Path(name))]


def message(name: str) -> str:
    return (
        f"{name} is a Git LFS pointer, not the file itself: run `git lfs pull`, or check out with `lfs: true`"
    )
